// The electric field along a bond over a trajectory, as vibrational Stark probes report it.
//
// It writes field.csv: for each frame, the mean of the field at the bond's two atoms, projected on the
// direction from the first to the second.
import "shared/inputs" as inputs;

let structure = param("structure", (), "A PQR, PDB, mmCIF, PSF, prmtop or CSV file; by default the example");
let charges = param("charges", (), "For a structure without charges: a PSF, a prmtop, a CSV table, occupancy or bfactor");
let trajectory = param("trajectory", (), "A DCD or XTC file");
let first = param("first", 0, "The first frame, counted from 0");
let last = param("last", -1, "The last frame; negative ones count from the end");
let stride = param("stride", 1, "Take every so many frames");
let start = param("from", (), "A selection of the bond's first atom");
let end = param("to", (), "A selection of its second atom");
let exclude = param("exclude", (), "A selection of atoms whose charges do not count; by default the bond's own residues");
let whole = param("whole", false, "Mend molecules that the cell's faces have split");
let tolerance = param("tolerance", 1e-3, "The relative error allowed");
let periodic = param("periodic", "none", "The periodic axes", #{ choices: ["none", "x", "y", "z", "xy", "xz", "yz", "xyz"] });
let cell = param("cell", (), "Three lengths (Å), six parameters or nine components; by default the file's", #{ like: [0.0] });
let permittivity = param("permittivity", 1.0, "The medium's relative permittivity");
let kappa = param("kappa", 0.0 / 1.angstrom, "Debye screening; 0.127, with a permittivity of 78.5, is 0.15 M salt in water");
let unit = param("unit", "MV/cm", "The unit of fields");
inputs::check_medium(permittivity, kappa);

if structure == () {
    start = start ?? "resid 60 and name C";
    end = end ?? "resid 60 and name O";
} else if start == () || end == () {
    throw "set from and to, such as from='resid 12 and name C'";
}
let atoms = inputs::atoms(structure, charges);
let frames = read(inputs::trajectory_file(trajectory, structure, atoms)).frames(#{ first: first, last: last, stride: stride });
atoms = inputs::at_first_frame(atoms, frames);
let ends = [start, end].map(|selection| arange(atoms.len)[inputs::selected(atoms, selection)]);
if ends[0].len != 1 || ends[1].len != 1 || ends[0][0] == ends[1][0] {
    throw `from and to must each pick one atom, and not the same; they pick ${ends[0].len} and ${ends[1].len}`;
}
ends = [ends[0][0], ends[1][0]];
let excluded = atoms.matching(exclude ?? `same residue as index ${ends[0]} ${ends[1]}`);
let own_cell = if periodic == "none" { () } else { inputs::cell(periodic, cell ?? frames[0].cell, ()) };

let sim = simulation();
let msm = sim.add("msm", #{
    atoms: atoms.with_column("charge", select(excluded, 0.e, atoms.charge)),
    points: atoms[ends],
    periodic: periodic, cell: own_cell, permittivity: permittivity, kappa: kappa, tolerance: tolerance,
});

let indices = [];
let fields = [];
for (frame, done) in frames {
    progress("frames", done / frames.len);
    if cell == () {
        inputs::follow_cell(msm, frame);
    }
    let position = if whole { make_whole(frame, atoms, cell ?? frame.cell) } else { frame };
    let bond = position[ends];
    msm.position = position;
    msm.point_position = bond;
    if periodic != "none" {
        // The cell's faces may lie between the two.
        bond = make_whole(bond, table(#{ bonded_to: [-1, 0], molecule: [0, 0] }), msm.cell_vectors);
    }
    if norm(bond[1] - bond[0]) > 5.angstrom {
        warn("the bond is over 5 Å long in some frames; if the cell's faces split it, set whole=true or periodic");
    }
    let direction = (bond[1] - bond[0]) / norm(bond[1] - bond[0]);
    indices.push(frame.index);
    fields.push((msm.point_field.along(0, "mean") * direction).sum().to(unit));
}
progress("frames", 1);

let result = table().with_column("frame", indices).with_column("field", fields);
write("field.csv", result);
report("by_frame", result);
report("field", result.field.mean());
if result.len > 1 {
    report("sd", result.field.sd());
}
