// Places ions around a structure, each where its energy is least.
//
// It writes ions.csv, in order of placing, and the same ions as ions.pqr and ions.pdb.
import "shared/inputs" as inputs;

let structure = param("structure", (), "A PQR, PDB, mmCIF or CSV file; by default the example");
let charges = param("charges", (), "For a structure without charges: a PSF, a prmtop, a CSV table, occupancy or bfactor");
let charge = param("charge", (), "Each species' charge; by default that of its name, or one unit against the structure's", #{ like: [0].e });
let count = param("count", (), "How many of each; species without one cancel the net charge", #{ like: [0] });
let name = param("name", (), "Each species' name; by default NA, MG, CL or ION, by its charge", #{ like: [""] });
let solute_gap = param("solute_gap", 6.angstrom, "The least distance from an ion to an atom's centre");
let ion_gap = param("ion_gap", 10.angstrom, "The least distance between ions");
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
let method = param("method", "auto", "How to sum", #{ choices: ["auto", "multilevel", "exact"] });
inputs::check_medium(permittivity, kappa);

let atoms = inputs::placed_atoms(structure, charges);
let known = #{ LI: 1, NA: 1, SOD: 1, K: 1, POT: 1, MG: 2, CA: 2, CAL: 2, ZN: 2, CL: -1, CLA: -1, BR: -1 };
count = (count ?? []).to_list();
name = name ?? [];
if charge == () && name.some(|own| !(own.to_upper() in known)) {
    throw `set charge too: the ions known by name are ${known.keys()}`;
}
charge = charge ?? if name.len > 0 { name.map(|own| known[own.to_upper()]).e } else { [if atoms.charge.sum() > 0.e { -1 } else { 1 }].e };
if max(count.len, name.len) > charge.len {
    throw "there are more counts or names than charges";
}
let species = [];
for (own, place) in charge {
    let usual = if own == 1.e { "NA" } else if own == 2.e { "MG" } else if own == -1.e { "CL" } else { "ION" };
    species.push(#{ charge: own, count: count.get(place), name: name.get(place) ?? usual });
}

let sim = simulation();
let msm = sim.add("msm", #{
    atoms: atoms,
    spacing: spacing, origin: origin, counts: counts, padding: padding,
    periodic: periodic, cell: inputs::cell(periodic, cell, structure),
    permittivity: permittivity, kappa: kappa, distance_dependent: distance_dependent, tolerance: tolerance, method: method,
});
let ions = msm.place_ions(species, solute_gap, ion_gap);

write("ions.csv", ions.select(concat(["x", "y", "z", "charge"], if species.len > 1 { ["name"] } else { [] })));
if ions.len > 0 {
    let elements = ions.name.to_list().map(|own| if own.len <= 2 && own.to_upper() in known { own } else { "" });
    for file in ["ions.pqr", "ions.pdb"] {
        write(file, ions.with_column("resname", ions.name).with_column("element", elements));
    }
    report("placed", ions);
}
report("potential", msm.potential.to("kT/e", 298.15.K));
report("ions", ions.len);
report("charge", inputs::net_charge(concat(atoms.charge, ions.charge)));
report("map_error", msm.plan("map").error);
