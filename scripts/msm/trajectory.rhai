// The potential over a trajectory: its mean, deviation, minimum and maximum maps.
//
// It writes mean.dx, deviation.dx, minimum.dx, maximum.dx and, given probe points, points.csv with their
// potential in each frame. With periodic axes, the map stretches with the cell.
import "shared/inputs" as inputs;

let structure = param("structure", (), "A PQR, PDB, mmCIF, PSF, prmtop or CSV file; by default the example");
let charges = param("charges", (), "For a structure without charges: a PSF, a prmtop, a CSV table, occupancy or bfactor");
let trajectory = param("trajectory", (), "A DCD or XTC file");
let first = param("first", 0, "The first frame, counted from 0");
let last = param("last", -1, "The last frame; negative ones count from the end");
let stride = param("stride", 1, "Take every so many frames");
let sources = param("sources", "all", "A selection of the atoms whose charges count");
let fit_to = param("fit", (), "A selection of atoms by which to fit each frame onto the first; open boundaries only");
let whole = param("whole", false, "Mend molecules that the cell's faces have split");
let points = param("points", (), "A CSV file of probe points: x, y, z (Å)");
let spacing = param("spacing", 0.5.angstrom, "The distance between the map's nodes; one value or three", #{ like: [0, 0, 0].angstrom });
let origin = param("origin", (), "The map's first node; by default it is centred on the atoms", #{ like: [0, 0, 0].angstrom });
let counts = param("counts", (), "The map's nodes along x, y and z; by default it covers the padding, or one period", #{ like: [0, 0, 0] });
let padding = param("padding", 10.angstrom, "How far an automatic map reaches beyond the atoms");
let tolerance = param("tolerance", 1e-3, "The relative error allowed");
let periodic = param("periodic", "none", "The periodic axes", #{ choices: ["none", "x", "y", "z", "xy", "xz", "yz", "xyz"] });
let cell = param("cell", (), "Three lengths (Å), six parameters or nine components; by default the file's", #{ like: [0.0] });
let permittivity = param("permittivity", 1.0, "The medium's relative permittivity");
let kappa = param("kappa", 0.0 / 1.angstrom, "Debye screening; 0.127, with a permittivity of 78.5, is 0.15 M salt in water");
let charge_shape = param("charge_shape", "point", "A charge's shape", #{ choices: ["point", "clamped", "sphere", "gaussian"] });
let charge_radius = param("charge_radius", (), "That shape's radius", #{ like: 0.angstrom });
let unit = param("unit", "kT/e", "The unit of potentials, such as kT/e, V, e/A or kcal/mol/e");
let temperature = param("temperature", 298.15.K, "The T in kT");
inputs::check_medium(permittivity, kappa);

let atoms = inputs::atoms(structure, charges);
let file = inputs::trajectory_file(trajectory, structure, atoms);
let frames = read(file).frames(#{ first: first, last: last, stride: stride });
atoms = inputs::at_first_frame(atoms, frames);
if fit_to != () && periodic != "none" {
    throw "a fit would turn the atoms within their cell: leave out fit or periodic";
}
let mask = if fit_to != () { inputs::selected(atoms, fit_to) };
if mask != () && mask.sum() < 3 {
    warn("fewer than three atoms do not fix a rotation");
}
let mended = |frame| if whole { make_whole(frame, atoms, cell ?? frame.cell) } else { frame };
let reference = array(mended.call(frames[0]));
let own_cell = if periodic == "none" { () } else { inputs::cell(periodic, cell ?? frames[0].cell, ()) };

let sim = simulation();
let msm = sim.add("msm", #{
    atoms: table(reference).with_column("charge", select(inputs::selected(atoms, sources), atoms.charge, 0.e)),
    points: inputs::points(points),
    spacing: spacing, origin: origin, counts: counts, padding: padding,
    periodic: periodic, cell: own_cell, permittivity: permittivity, kappa: kappa,
    charge_shape: charge_shape, charge_radius: charge_radius, tolerance: tolerance,
});

let probed = [];
let indices = [];
for (frame, done) in frames {
    progress("frames", done / frames.len);
    if cell == () {
        inputs::follow_cell(msm, frame);
    }
    msm.position = if mask == () { mended.call(frame) } else { fit(mended.call(frame), reference, mask) };
    msm.accumulate();
    if points != () {
        probed.push(msm.point_potential.to(unit, temperature));
        indices.push(frame.index);
    }
}
progress("frames", 1);

for name in ["mean", "deviation", "minimum", "maximum"] {
    let map = msm[name].to(unit, temperature);
    write(`${name}.dx`, map);
    report(name, map);
}
if points != () {
    let blank = zeros([frames.len, probed[0].len]) > 1;
    write("points.csv", table()
        .with_column("frame", (blank + array(indices).reshape([frames.len, 1])).flatten())
        .with_column("point", (blank + arange(probed[0].len)).flatten())
        .with_column("potential", array(probed).flatten()));
}
report("frames", frames.len);
report("map_error", msm.plan("map").error);
