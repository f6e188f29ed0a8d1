// The energy, forces and stress of a closed shell, by Gaussians and plane waves at the Γ point.
//
// It takes CP2K's basis and potential files. The SCF's history is written and drawn even if it does not converge.
import "shared/scf" as scf;
let density = param("density", false, "Write the valence density as a cube, and draw it");
let own = scf::from_params();
let engine = own.engine;

scf::solve(engine);
scf::show_history(engine);
report("energy", engine.energy());
report("energies", engine.energies());
report("iterations", engine.history().len - 1);
scf::write_forces(engine);
if own.boundary == "periodic" { report("stress", engine.stress().to("GPa")); }

let orbitals = engine.orbitals();
write("orbitals.csv", orbitals);
let filled = orbitals[orbitals.occupation > 0].len;
if filled < orbitals.len { report("gap", (orbitals.energy[filled] - orbitals.energy[filled - 1]).to("eV")); }
if density {
    write("density.cube", engine.density, #{ atoms: own.atoms });
    contour("Valence density", engine.density, #{ scale: "log" });
}
