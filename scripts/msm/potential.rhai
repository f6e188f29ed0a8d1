// The electrostatic potential around a structure, with the energy and force at each atom.
//
// It writes potential.dx, atoms.csv and, given probe points, points.csv. The potential is that of
// the charges in a uniform medium: there is no dielectric boundary. The example is human carbonic
// anhydrase, from the APBS examples.

let structure = param("structure", "potential/hca.pqr.gz", "A PQR file, or a CSV file of x, y, z (Å) and charge (e)");
let points = param("points", (), "A CSV file of probe points: x, y, z (Å)");
let spacing = param("spacing", 0.5.angstrom, "The distance between the map's nodes; one value or three", #{ like: [0, 0, 0].angstrom });
let origin = param("origin", (), "The map's first node; by default it is centred on the atoms", #{ like: [0, 0, 0].angstrom });
let counts = param("counts", (), "The map's nodes along x, y and z; by default it covers the padding", #{ like: [0, 0, 0] });
let padding = param("padding", 10.angstrom, "How far an automatic map reaches beyond the atoms");
let tolerance = param("tolerance", 1e-3, "The relative error allowed");
let unit = param("unit", "kT/e", "The unit of potentials, such as kT/e, V, e/A or kcal/mol/e");
let temperature = param("temperature", 298.15.K, "The T in kT");
let method = param("method", "auto", "How to sum", #{ choices: ["auto", "multilevel", "exact"] });
let precision = param("precision", "auto", "The type of the results", #{ choices: ["auto", "f32", "f64"] });
let map = param("map", true, "Whether to compute the map");

let lengths = #{ x: "Å", y: "Å", z: "Å" };
let atoms = read(structure, #{ units: lengths + #{ charge: "e" } });
let probes = if points == () { () } else { read(points, #{ units: lengths }) };

let sim = simulation();
let msm = sim.add("msm", #{
    atoms: atoms,
    points: probes,
    spacing: spacing,
    origin: origin,
    counts: counts,
    padding: padding,
    tolerance: tolerance,
    method: method,
    precision: precision,
});

if map {
    let potential = msm.potential.to(unit, temperature);
    write("potential.dx", potential);
    report("potential", potential);
    report("map_error", msm.plan("map").error);
}
if probes != () {
    write("points.csv", table()
        .with_column("x", msm.point_position.x)
        .with_column("y", msm.point_position.y)
        .with_column("z", msm.point_position.z)
        .with_column("potential", msm.point_potential.to(unit, temperature)));
}
write("atoms.csv", table().with_column("potential", msm.atom_potential.to(unit, temperature)).with_column("force", msm.force));
report("energy", msm.energy());
report("atoms", atoms.len());
report("charge", atoms.charge.sum());
