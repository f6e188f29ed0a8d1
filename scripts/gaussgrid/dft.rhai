// The energy, forces and stress of a closed shell, by Gaussians and plane waves at the Γ point.
//
// It takes CP2K's basis and potential files. The SCF's history is written and drawn even if it does not converge.
// With `relax` it first moves the atoms to the nearest minimum, and relaxed.xyz always holds the lowest structure so far.
import "shared/planes" as planes;
import "shared/relax" as geometry;
import "shared/scf" as scf;
let structure = param("structure", (), "An extended XYZ file; by default the example, a water molecule") ?? "shared/water.xyz";
let cell = param("cell", (), "One length, three, or nine components by rows; by default the file's Lattice", #{ like: [0.0].angstrom });
let basis_file = param("basis_file", (), "Basis sets in CP2K's format; by default the example's, for H and O");
let basis = param("basis", "TZV2P-GTH", "The basis's name in that file, or one for each element, as in O:TZV2P-GTH,H:DZVP-GTH");
let potential_file = param("potential_file", (), "GTH potentials in CP2K's format; by default the example's, for H and O");
let potential = param("potential", (), "The potential's name, likewise; by default GTH-PADE or GTH-PBE");
let functional = param("functional", "pade", "The exchange-correlation functional, of which pade is the LDA", #{ choices: ["pade", "pbe"] });
let cutoff = param("cutoff", 280.Ry, "The plane-wave cutoff of the finest grid");
let rel_cutoff = param("rel_cutoff", 40.Ry, "The cutoff that a Gaussian of exponent 1/bohr² needs");
let boundary = param("boundary", "periodic", "Whether the charges repeat with the cell", #{ choices: ["periodic", "isolated"] });
let net_charge = param("net_charge", 0.e, "The atoms' charge");
let tolerance = param("tolerance", 1e-6.Ha, "The residual below which the SCF has converged");
let level_shift = param("level_shift", 0.Ha, "Damps an SCF whose levels cross; try 0.2");
let max_iterations = param("max_iterations", 60, "The iterations after which it fails");
let relax = param("relax", false, "Optimise the geometry first, in the fixed cell");
let max_force = param("max_force", 4.5e-4.with_unit("Ha/bohr"), "That ends when no force has a larger component");
let max_steps = param("max_steps", 100, "The steps after which it fails");
let density = param("density", false, "Write the valence density as a cube, and draw it");

let atoms = read(structure);
let cell = if cell == () { read(structure, #{ part: "cell" }) } else { switch cell.len { 1 => cell[[0, 0, 0]], 9 => cell.reshape([3, 3]), _ => cell } };
if cell == () { throw `${structure} has no Lattice in its second line: add one, or give --set cell=10,10,10`; }
let engine = simulation().add("dft", #{
    atoms: atoms, cell: cell, basis_file: basis_file ?? "shared/basis.txt", basis: scf::by_element(basis),
    potential_file: potential_file ?? "shared/potentials.txt", potential: scf::by_element(potential), functional: functional,
    cutoff: cutoff, rel_cutoff: rel_cutoff, boundary: boundary, net_charge: net_charge,
    tolerance: tolerance, level_shift: level_shift, max_iterations: max_iterations,
});
if relax {
    report("steps", geometry::minimise(engine, max_force, max_steps, |places| {
        atoms = table(#{ element: atoms.element, x: places.x, y: places.y, z: places.z });
        write("relaxed.xyz", atoms, #{ cell: cell });
    }));
}

scf::solve(engine);
scf::show_history(engine);
report("energy", engine.energy());
let terms = engine.energies();
for name in ["one_electron", "hartree", "xc", "core_self", "core_overlap"] { report(`${name}_energy`, terms[name]); }
report("electrons", engine.summary().electrons);
report("functions", engine.summary().functions);
report("iterations", engine.history().len - 1);
let force = engine.force.array();
write("forces.csv", table(#{ force_x: force.x, force_y: force.y, force_z: force.z }));
if boundary == "periodic" { report("stress", round(engine.stress().to("GPa"), 8)); }

let orbitals = engine.orbitals();
write("orbitals.csv", orbitals);
let filled = orbitals[orbitals.occupation > 0].len;
if filled < orbitals.len { report("gap", (orbitals.energy[filled] - orbitals.energy[filled - 1]).to("eV")); }
if density {
    write("density.cube", engine.density, #{ atoms: atoms });
    let plane = planes::fullest(atoms, ["z", "y", "x"]);
    let values = engine.density.array();
    contour("Valence density", values, #{ normal: plane.normal, at: planes::place_in(plane, values), atoms: atoms, scale: "log" });
}
