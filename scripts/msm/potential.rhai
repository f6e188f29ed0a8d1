// The electrostatic potential around a structure, with the energy and force at each atom.
//
// It writes potential.dx, atoms.csv and, given probe points, points.csv. The charges are in a uniform
// medium: there is no dielectric boundary.
import "shared/inputs" as inputs;

let structure = param("structure", (), "A PQR, PDB, mmCIF or CSV file; by default the example");
let charges = param("charges", (), "For a structure without charges: a PSF, a prmtop, a CSV table, occupancy or bfactor");
let sources = param("sources", "all", "A selection of the atoms whose charges count");
let points = param("points", (), "A CSV file of probe points: x, y, z (Å)");
let targets = param("targets", (), "A selection of atoms to use as the probe points");
let map = param("map", true, "Whether to compute the map");
let spacing = param("spacing", 0.5.angstrom, "The distance between the map's nodes; one value or three", #{ like: [0, 0, 0].angstrom });
let origin = param("origin", (), "The map's first node; by default it is centred on the atoms", #{ like: [0, 0, 0].angstrom });
let counts = param("counts", (), "The map's nodes along x, y and z; by default it covers the padding, or one period", #{ like: [0, 0, 0] });
let padding = param("padding", 10.angstrom, "How far an automatic map reaches beyond the atoms");
let tolerance = param("tolerance", 1e-3, "The relative error allowed");
let periodic = param("periodic", "none", "The periodic axes", #{ choices: ["none", "x", "y", "z", "xy", "xz", "yz", "xyz"] });
let cell = param("cell", (), "Three lengths (Å), six parameters or nine components; by default the file's", #{ like: [0.0] });
let permittivity = param("permittivity", 1.0, "The medium's relative permittivity");
let kappa = param("kappa", 0.0 / 1.angstrom, "Debye screening; 0.127, with a permittivity of 78.5, is 0.15 M salt in water");
let distance_dependent = param("distance_dependent", false, "Multiply the permittivity by the distance in Å");
let charge_shape = param("charge_shape", "point", "A charge's shape", #{ choices: ["point", "clamped", "sphere", "gaussian"] });
let charge_radius = param("charge_radius", (), "That shape's radius", #{ like: 0.angstrom });
let unit = param("unit", "kT/e", "The unit of potentials, such as kT/e, V, e/A or kcal/mol/e");
let temperature = param("temperature", 298.15.K, "The T in kT");
let method = param("method", "auto", "How to sum", #{ choices: ["auto", "multilevel", "exact"] });
let precision = param("precision", "auto", "The type of the results", #{ choices: ["auto", "f32", "f64"] });
inputs::check_medium(permittivity, kappa);

let all_atoms = inputs::placed_atoms(structure, charges);
let atoms = all_atoms[inputs::selected(all_atoms, sources)];
if points != () && targets != () {
    throw "set points or targets, but not both";
}
let probes = if targets == () { inputs::points(points) } else { all_atoms[inputs::selected(all_atoms, targets)] };

let sim = simulation();
let msm = sim.add("msm", #{
    atoms: atoms, points: probes,
    spacing: spacing, origin: origin, counts: counts, padding: padding,
    periodic: periodic, cell: inputs::cell(periodic, cell, structure),
    permittivity: permittivity, kappa: kappa, distance_dependent: distance_dependent,
    charge_shape: charge_shape, charge_radius: charge_radius,
    tolerance: tolerance, method: method, precision: precision,
});

if map {
    let potential = msm.potential.to(unit, temperature);
    write("potential.dx", potential);
    report("potential", potential);
    report("map_error", msm.plan("map").error);
}
if probes != () {
    let at_points = table(msm.point_position).with_column("potential", msm.point_potential.to(unit, temperature));
    write("points.csv", if "name" in probes { at_points.with_column("name", probes.name) } else { at_points });
    report("points_error", msm.plan("points").error);
}
let at_atoms = table().with_column("potential", msm.atom_potential.to(unit, temperature)).with_column("force", msm.force);
if atoms.len < all_atoms.len {
    at_atoms.index = arange(all_atoms.len)[all_atoms.matching(sources)];
}
write("atoms.csv", at_atoms);
report("atoms_error", msm.plan("atoms").error);
report("energy", msm.energy());
report("atoms", atoms.len());
report("charge", inputs::net_charge(atoms.charge));

let keys = ["segment", "chain", "resid", "insertion", "resname"].filter(|name| name in atoms);
if "resid" in keys {
    write("residues.csv", atoms.with_column("energy", msm.atom_energy).group(keys, #{ charge: "sum", energy: "sum" }));
}
