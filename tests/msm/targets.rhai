// Targets and sources from other supports, maps in slabs, and profiles.
import "shared/cases" as cases;
let reference = param("reference", false, "");
let atoms = cases::water(2);
let common = #{ atoms: atoms, method: "multilevel", reference: reference };

let skewed = #{ origin: [0.1, 0, 0].nm, steps: [[1, 0.5, 0], [0, -1, 0.25], [0.3, 0, 1]].angstrom, counts: [4, 5, 6] };
let first = simulation().add("msm", common + #{ grid: skewed });
let second = simulation().add("msm", common + #{ grid: first.potential.grid, points: first.force.positions() });
assert(second.potential.positions()[1][1][1].x == 2.3.angstrom);
assert(cases::error(second.potential.flatten(), cases::coulomb(atoms, first.potential.positions()).potential) < 1e-3);
assert(cases::error(second.point_potential, cases::coulomb(atoms, first.position).potential) < 1e-3);

let voxels = (random([3, 3, 3], 8) - 0.3).e.on_grid([0, 0, 0].nm, 1.angstrom).to_table("charge");
cases::check("sources from a map", common + #{ atoms: voxels, counts: 6, origin: [0.2, 0.2, 0.2].angstrom });
assert((first.charge.to_table("charge").y == atoms.y).all());

// With room for little more than the lattices, the map is the same.
for method in ["multilevel", "exact"] {
    let parameters = common + #{ method: method, counts: [27, 9, 10], lattice_spacing: 2.angstrom };
    let slabs = simulation().add("msm", parameters + #{ gpu_memory: 1e-6 });
    assert((slabs.potential == simulation().add("msm", parameters).potential).all());
}

let ion = simulation().add("msm", #{ atoms: cases::charges([[0, 0, 0]], [1]), counts: 21, spacing: 1.angstrom, reference: reference });
let shells = ion.potential.radial_profile([0, 0, 0].nm, 0.1.angstrom);
assert(shells.nodes.sum() == 21 ** 3 && shells.nodes[1] == 6 && abs(shells.mean[2].value("e/A") - sqrt(0.5)) < 1e-6);
let planes = (ion.potential.positions().y * 2).profile("y");
assert((planes.mean == 2 * planes.y).all() && planes.len == 21);
