// What the msm workflows share: reading their inputs.

// The atoms, with charges. Without a structure, the example: human carbonic anhydrase, from APBS.
// `charges` is nothing, "occupancy", "bfactor", or a file: a PSF, a prmtop, or a CSV of resname, name and charge.
fn atoms(structure, charges) {
    let units = #{ x: "Å", y: "Å", z: "Å", charge: "e" };
    let atoms = read(structure ?? "hca.pqr.gz", #{ units: units });
    if charges != () {
        atoms = atoms.with_charges(if charges in ["occupancy", "bfactor"] { charges } else { read(charges, #{ units: units }) });
    }
    if !("charge" in atoms) {
        throw `${structure} has no charges: set charges to a PSF, a prmtop, a table, occupancy or bfactor; or make a PQR file with PDB2PQR`;
    }
    atoms
}

// The same, where no trajectory will give the positions.
fn placed_atoms(structure, charges) {
    let atoms = atoms(structure, charges);
    if "bonded_to" in atoms {
        throw `${structure} has no positions: set structure to a PDB or mmCIF file, and charges to this one`;
    }
    atoms
}

// Warns of a medium that is likely a slip.
fn check_medium(permittivity, kappa) {
    if permittivity == 1 && kappa > 0 * kappa { warn("kappa screens as salt does, and the permittivity is a vacuum's; water's is 78.5"); }
}

// What charges come to, less the rounding of their sum.
fn net_charge(charges) { round(charges.sum().value("e"), 9).e + 0.e }

fn points(file) {
    if file != () { read(file, #{ units: #{ x: "Å", y: "Å", z: "Å" } }) }
}

// The rows that a selection picks, which must be some.
fn selected(atoms, selection) {
    let mask = atoms.matching(selection);
    if !mask.any() {
        throw `the selection "${selection}" picks no atom`;
    }
    mask
}

// The cell for periodic axes: the one given, or else the file's.
fn cell(periodic, given, file) {
    if periodic == "none" {
        if given != () { warn("cell has no effect without periodic"); }
        return;
    }
    let cell = if given != () { cell_vectors(given) } else if file != () { read(file, #{ part: "cell" }) };
    if cell == () {
        throw "periodic axes need a cell, and the input has none: set cell";
    }
    cell
}

// The trajectory's file. For the example structure, one is made: it tumbles while its atoms shake.
fn trajectory_file(file, structure, atoms) {
    if file != () && structure == () {
        throw "set structure too, to the file that describes the trajectory's atoms";
    } else if file != () {
        return file;
    } else if structure != () {
        throw "set trajectory to a DCD or XTC file";
    }
    let start = stack([atoms.x, atoms.y, atoms.z]);
    let out = trajectory_writer("example.dcd");
    for frame in 0..20 {
        let turn = frame * 1.deg;
        let turned = stack([cos(turn) * start.x - sin(turn) * start.y, sin(turn) * start.x + cos(turn) * start.y, start.z]);
        out.add(turned + (random(start.shape) - 0.5) * 0.6.angstrom);
    }
    out.close();
    output("example.dcd")
}

// The atoms with the first frame's positions.
fn at_first_frame(atoms, frames) {
    if frames.atoms != atoms.len {
        throw `the structure has ${atoms.len} atoms, and the trajectory has ${frames.atoms}`;
    } else if frames.len == 0 {
        throw "there are no frames";
    }
    let first = frames[0].position;
    atoms.with_column("x", first.x).with_column("y", first.y).with_column("z", first.z)
}

// Gives a periodic engine a frame's cell, if it has one.
fn follow_cell(msm, frame) {
    if msm.periodic != "none" && frame.cell != () {
        msm.cell_vectors = frame.cell;
    }
}
