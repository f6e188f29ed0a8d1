// Ions gather round a protein: from its PQR file, through msm's screened potential, to rdme.
//
// The ions do not feel each other, so they are many samples of one, which must come to Boltzmann's distribution.
import "shared/theory" as theory;
let structure = param("structure", "shared/hca.pqr.gz", "Atoms with charges; by default carbonic anhydrase");
let salt = param("salt", 20.0.mM, "The ionic strength that screens them");
let spacing = param("spacing", 2.0.angstrom, "Of the lattice");
let count = param("count", 40000, "Of each kind of ion");
let end = param("end", 6.ns, "How long they wander");
let step = 2.ps * round((spacing / 2.angstrom) ** 2, 2);
let end = theory::whole(end, 120 * step);

let atoms = read(structure);
let places = stack([atoms.x, atoms.y, atoms.z]);
let low = places.along(0, "min") - 12.angstrom;
let counts = ceil((places.along(0, "max") + 12.angstrom - low) / spacing).to_list().map(|own| own.to_int());
let sim = simulation();
let field = sim.add("msm", #{
    atoms: atoms, spacing: spacing / 2, padding: 12.angstrom + spacing, permittivity: 78.5, kappa: sqrt(salt / 1.M) / 3.04.angstrom,
    charge_shape: "clamped", charge_radius: 3.angstrom,
}, "field");
let solution = sim.add("rdme", #{
    counts: counts, spacing: spacing, faces: "periodic", diffusivity: 2.with_unit("nm^2/ns"), step: step,
    types: [#{ name: "water" }, #{ name: "protein", kind: "wall" }], species: #{ sodium: #{ charge: 1 }, chloride: #{ charge: -1 } },
}, "solution");

// The lattice starts at zero. Sites beside an atom's are closed to ions.
let frame = #{ offset: -low };
let near = field.charge.map(|own| 1).onto(solution, #{ mapping: "deposit", frame: frame }).array();
let taken = solution.add_field("taken", near);
solution.each(|site| for by in [[0, 0, 0], [1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, 1], [0, 0, -1]] {
    if site.neighbour(by[0], by[1], by[2]).taken > 0.05 { site.type = "protein"; }
});
sim.couple(field.potential.map(|phi| phi.to("kT/e", 298.15.K)), solution.potential, #{ frame: frame });

let water = solution.filter(|site| site.type == "water");
for name in ["sodium", "chloride"] { solution.add(name, count, "water"); }
let means = ["sodium", "chloride"].map(|name| sim.running("mean", solution[name], #{ every: end / 120, from: end / 2, name: `mean_${name}` }));
sim.run(end);

for (name, n) in ["sodium", "chloride"] {
    let u = water.potential.value("kT/e");
    let weight = exp([-1, 1][n] * u);
    let sites = table(#{ bin: round(8 * u) / 8, sites: 1 + 0 * u, found: water[name].array(), right: count * weight / weight.sum() });
    let bins = sites.group("bin", #{ sites: "sum", found: "sum", right: "sum" }).sorted("bin");
    bins = bins[bins.right >= 10];
    // Wilson and Hilferty's form of chi-square is normal, and one in a thousand is beyond 3.3.
    let freedom = max(bins.len - 1, 1);
    let chi_square = ((bins.found - bins.right) ** 2 / bins.right).sum();
    theory::check(`${name}_misfit_in_sigmas`, (cbrt(chi_square / freedom) - 1 + 2 / (9 * freedom)) / sqrt(2 / (9 * freedom)), 0, 3.3);
    plot("Ions in a site", bins.bin, bins.found / bins.sites, #{ label: name, x_label: "potential [kT/e]", style: "points" });
    plot("Ions in a site", bins.bin, bins.right / bins.sites, #{ label: `${name}, by Boltzmann` });
}
report("sodium_less_chloride", means[0] - means[1]);
