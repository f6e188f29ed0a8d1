// slow when emulated
// CP2K's sample tasks, in both directions.
import "../../scripts/gaussgrid/shared/replay" as replay;
let data = param("data", (), "");
for name in [
    "general_density", "general_overflow", "general_subpatch16", "ortho_density_l0000", "ortho_density_l0122",
    "ortho_density_l2200", "ortho_density_l3333", "ortho_non_periodic", "ortho_tau",
] {
    let errors = replay::errors(`${data}/gaussgrid/tasks/${name}.task.gz`, "exact");
    print(`${name}: ${errors.error}`);
    assert((errors.error <= [1e-12, 1e-12, 1e-8, 1e-8]).all(), `${name}: ${errors.error}`);
    assert(errors.relative[0..2].max() <= 1e-10, `${name}: ${errors.relative}`);
}
