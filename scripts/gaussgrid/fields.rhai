// Orbitals, densities and potentials from a Molden file.
//
// It writes a cube for each field and draws its contours, or with `points` writes points.csv. All is in atomic units.
// The fields are density, spin, gradient, laplacian, tau, elf, reduced_gradient and esp, and orbitals such as homo,
// homo-1, lumo+2 or 7.
import "shared/planes" as planes;
let wavefunction = param("wavefunction", (), "A Molden file; by default the example, ammonia");
let fields = param("fields", (), "The fields and orbitals; by default density, elf, homo and, unless it is periodic, esp", #{ like: [""] });
let points = param("points", (), "A CSV file of points, in place of the cubes: x, y, z (bohr)");
let spacing = param("spacing", (), "The distance between a cube's nodes, one value or three; by default 0.2 bohr", #{ like: [0.0].bohr });
let counts = param("counts", (), "The nodes along each axis, one count or three; by default enough for the padding", #{ like: [0] });
let padding = param("padding", 4.bohr, "How far a cube reaches beyond the atoms");
let normal = param("normal", "auto", "The axis that the pictures' plane cuts; auto takes the plane with most atoms", #{ choices: ["auto", "x", "y", "z"] });
let at = param("at", (), "Where it cuts that axis", #{ like: 0.bohr });

fn per_axis(values) { if values != () && values.len == 1 { values[0] } else { values } }

let molecule = simulation().add("orbitals", #{
    wavefunction: wavefunction ?? "shared/ammonia.molden", spacing: per_axis(spacing), counts: per_axis(counts), padding: padding,
    points: if points != () { read(points, #{ units: #{ x: "bohr", y: "bohr", z: "bohr" } }) },
});
let summary = molecule.summary();
let usual = ["density", "elf", "homo", "esp"].filter(|name| name != "esp" || !summary.periodic);
let fields = if fields == () { usual } else { fields.to_list().map(|name| name.to_lower()) };
let is_orbital = |name| name.starts_with("homo") || name.starts_with("lumo") || (name != "" && name[0] in "0123456789");
// A wrong name is refused before any long work.
let known = ["density", "spin", "gradient", "laplacian", "tau", "elf", "reduced_gradient", "esp"];
for name in fields {
    if is_orbital.call(name) {
        molecule.orbital = name;
    } else if !(name in known) {
        throw `unknown field "${name}": choose from ${known}, or name an orbital, such as homo, lumo+1 or 7`;
    }
}

report("conventions", summary.conventions);
report("electrons", summary.electrons);
report("unpaired", summary.unpaired);
report("charge", summary.charge);
write("orbitals.csv", molecule.orbitals());
let atoms = molecule.atoms();
let plane = if points == () { planes::fullest(atoms, if normal == "auto" { ["z", "y", "x"] } else { [normal] }) };
let columns = if points != () { table(molecule.position) };
for name in fields {
    let field = name;
    if is_orbital.call(name) {
        molecule.orbital = name;
        field = "amplitude";
        if name[0] in "0123456789" { name = `orbital_${name}`; }
    }
    let values = molecule[field].array();
    if points != () {
        columns = columns.with_column(name, values);
        continue;
    }
    if name == "gradient" {
        for axis in [["x", values.x], ["y", values.y], ["z", values.z]] { write(`gradient_${axis[0]}.cube`, axis[1], #{ atoms: atoms }); }
    } else {
        write(`${name}.cube`, values, #{ atoms: atoms });
    }
    contour(name, values, #{
        normal: plane.normal, at: at ?? planes::place_in(plane, values), atoms: atoms, scale: if name == "elf" { "linear" } else { "log" },
    });
}
if points != () {
    write("points.csv", columns);
}
