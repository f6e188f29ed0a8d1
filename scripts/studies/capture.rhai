// Ions diffuse to a charged sphere that captures them: msm's potential drives rdme's drift.
//
// A reservoir lies beyond 4 nm, and the sphere has a radius of 1 nm. Debye and Smoluchowski give the rates, of which
// a sphere of cubes loses 2 to 6%.
import "shared/theory" as theory;
let spacing = param("spacing", 0.125.nm, "Of the lattice");
let captures = param("captures", 20000, "About how many of each kind to count");
let step = param("step", 4.ps, "Of the hops");
let end = param("end", 15.ns, "How long to run; the first third is left out");
let end = theory::whole(end, 60 * step);
let diffusivity = 1.with_unit("nm^2/ns");
let charges = #{ anion: -1, neutral: 0, cation: 1 };

let half = ceil(4.nm / spacing).to_int() + 1;
let centre = [1, 1, 1].with_unit("") * half * spacing;
let bulk = captures / (10.nm * diffusivity * end * 2 / 3);
let sim = simulation();
let lattice = sim.add("rdme", #{
    counts: 2 * half, spacing: spacing, step: step, diffusivity: diffusivity,
    species: #{ anion: #{ charge: -1 }, neutral: 0, cation: #{ charge: 1 } },
    types: [
        #{ name: "bulk", kind: "reservoir", concentrations: #{ anion: bulk / 2.5, neutral: bulk / 1.6, cation: bulk } },
        #{ name: "near", within: ball(centre, 4.nm) },
        #{ name: "sphere", kind: "absorbing", within: ball(centre, 1.nm) },
    ],
}, "ions");
let field = sim.add("msm", #{
    atoms: table(centre.reshape([1, 3])).with_column("charge", [1].e), grid: lattice.potential.grid,
    permittivity: 78.4, charge_shape: "clamped", charge_radius: 0.8.nm, method: "exact",
}, "field");
sim.couple(field.potential.map(|phi| phi.to("kT/e", 298.15.K)), lattice.potential);

let caught = |name| { let all = lattice.ledger(); all.filter((all.species == name) & (all.name == "sphere")).outflow.sum() };
let means = charges.keys().map(|name| sim.running("mean", lattice[`${name}_concentration`], #{ every: end / 60, from: end / 3, name: `mean_${name}` }));
sim.run(end / 3);
let before = charges.keys().map(caught);
sim.run(end);

// The steady master equation gives these on a lattice of 0.125 nm.
let on_lattice = #{ anion: 24.934.nm, neutral: 15.979.nm, cation: 9.975.nm };
for (name, n) in charges.keys() {
    let reach = charges[name] * 0.71487.nm;
    let smooth = if charges[name] == 0 { 4 * PI() * 4.nm / 3 } else { 4 * PI() * reach / (exp(reach / 1.nm) - exp(reach / 4.nm)) };
    let level = bulk / #{ anion: 2.5, neutral: 1.6, cation: 1 }[name];
    let rate = ((caught.call(name) - before[n]) / (end * 2 / 3) / level / diffusivity).to("nm");
    if spacing == 0.125.nm { theory::check(name, rate, on_lattice[name], max(0.01, 4 / sqrt(captures)) * rate) } else { report(name, rate) }
    report(`${name}_continuum`, smooth);
    let shells = (means[n].array() / level).to("").radial_profile(centre, spacing);
    shells.r = shells.r.to("nm");
    plot("Concentration over the bulk's", shells[shells.r < 3.9.nm].select(["r", "mean"]), #{ label: name });
}
contour("The potential", lattice.potential.array());
report("anions", means[0]);
