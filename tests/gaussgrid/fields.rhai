// The fields of one electron in one Gaussian.
import "shared/cases" as cases;
let offsets = array([[0, 0, 0], [0.5, -0.2, 0.4], [-1, 1.5, 0.7], [0, 0, 9]]);
let open = |name, text, settings| simulation().add("orbitals", settings + #{ wavefunction: cases::file(name, text) });
let atom = open.call("h.txt", cases::hydrogen(), #{ points: table((offsets + [0.1, 0.2, 0.3]).bohr) });
let r = offsets.norm();
let rho = (1.6 / PI()) ** 1.5 * exp(-1.6 * r * r);
for own in [
    ["density", rho], ["spin", rho], ["gradient", -3.2 * offsets * rho.reshape([4, 1])], ["amplitude", sqrt(rho)],
    ["laplacian", (10.24 * r * r - 9.6) * rho], ["tau", 1.28 * r * r * rho], ["elf", array([1, 1, 1, 0])],
    ["reduced_gradient", select(rho < 1e-20, 100, 1.6 * r / cbrt(3 * PI() ** 2 * rho))],
] {
    let found = atom[own[0]].array();
    cases::check(own[0], cases::error(if found.unit == "" { found } else { cases::bare(found) }, own[1]), 1e-13);
}

// erfc(√1.6·r)/r, by Simpson's rule; on the nucleus, the electron's potential alone.
let right = [-2 * sqrt(1.6 / PI())];
for distance in r[1..4].to_list() {
    let weights = select(arange(2001) % 2 == 1, 4.0, 2.0);
    weights[[0, -1]] = 1;
    let end = sqrt(1.6) * distance;
    right.push((1 - 2 / sqrt(PI()) * (weights * exp(-(linspace(0, end, 2001) ** 2))).sum() * end / 6000) / distance);
}
cases::check("esp", cases::error(atom.esp.value("Ha/e"), array(right)), 1e-12);

cases::refused("within 1e7 bohr", || atom.position = (zeros([4, 3]) + 1e100).bohr);
atom.orbital = "lumo";
cases::check("lumo", cases::error(atom.amplitude, sqrt(3.2 * rho) * offsets.z), 1e-13);

// In a small cell the function overlaps its images, and its density sums to one electron over the cell.
let images = exp(-0.4 * (3 * (arange(9) - 4)) ** 2).sum() ** 3;
let text = cases::hydrogen().split("Ene= 0.9")[0];
text.replace("1 1.0\n", `1 ${images ** -0.5}` + "\n[Cell] AU\n3 0 0\n3 3 0\n0 0 3\n");
let crystal = open.call("cell.txt", text, #{ counts: 12 });
cases::check("periodic", abs(crystal.density.mean().value("1/bohr^3") * 27 - 1), 1e-9);
cases::refused("periodic", || crystal.esp.max());

// A protein's label is no metal.
let text = cases::hydrogen();
text.replace("H 1 1", "HG1 1 1");
assert(open.call("label.txt", text, #{}).atoms().element[0] == "H");
