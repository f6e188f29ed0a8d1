// The cells of a spheroid compete for oxygen, and its core starves: cells and rdme.
//
// Oxygen has far too many molecules, so it goes in parcels. With constant uptake q, the core's radius r obeys
// R² − 3r² + 2r³/R = 6 D c / q. With first-order uptake and R √(k/D) = 3, the centre has 3 / sinh 3 of the surface's level.
import "shared/theory" as theory;
let uptake = param("uptake", "constant", "The cells' law", #{ choices: ["constant", "first_order"] });
let spacing = param("spacing", 20.um, "Of a cell, and of a site");
let parcels = param("parcels", 30.0, "In a site at the surface");
let end = param("end", 40.s, "How long to run; the first half is left out");
let radius = 400.um;
let diffusivity = 2000.with_unit("um^2/s");

let half = ceil(radius / spacing).to_int() + 1;
let centre = [1, 1, 1].with_unit("") * half * spacing;
let surface = parcels / spacing ** 3;
let sim = simulation();
let medium = sim.add("rdme", #{
    counts: 2 * half, spacing: spacing, species: #{ oxygen: 0 }, diffusivity: diffusivity,
    types: [#{ name: "bath", kind: "reservoir", concentrations: #{ oxygen: surface } }, #{ name: "tissue", within: ball(centre, radius) }],
}, "medium");
let step = medium.time_step();
let end = theory::whole(end, 8 * step);
let tissue = sim.add("cells", #{
    cells: medium.within(ball(centre, radius)).type.positions(), law: "none", step: step,
    defaults: #{ diameter: spacing }, columns: #{ sensed: 0.M, eaten: 0 },
}, "tissue");

let need = if uptake == "constant" { 6 * diffusivity * parcels / 200.um ** 2 } else { 9 * diffusivity * parcels / radius ** 2 };
let demand = tissue.map(|cell| if uptake == "constant" { -need } else { -need * cell.sensed / surface });
sim.split([medium, tissue], #{ every: 2 * step, scheme: "strang" });
sim.couple(medium.oxygen_concentration, tissue.sensed, #{ weights: "nearest" });
sim.couple(demand, medium.oxygen_amount, #{ weights: "nearest", debit: tissue.eaten, max_leak: 0 });
let level = sim.running("mean", medium.oxygen_concentration.map(|own| (own / surface).to("")), #{ every: 4 * step, from: end / 2 });
sim.run(end / 2);
tissue.eaten = 0;
sim.record("share_of_need", tissue.eaten.map(|own| own / (need * end / 2)), #{ at: [end] });
sim.run(end);

let fed = tissue.eaten.mean() / (need * end / 2);
let shells = level.array().radial_profile(centre, spacing);
shells = shells[shells.r < radius - spacing];
shells.r = shells.r.to("um");
let core = radius * theory::root(|r| 3 * r ** 2 - 2 * r ** 3 - 0.75, 0, 1);
let x = (shells.r / radius).to("");
let outer = max(shells.r, core);
plot("Oxygen over the surface's", shells.r, shells["mean"], #{ label: "coupled", x_label: "radius", style: "points" });
plot("Oxygen over the surface's", shells.r, if uptake == "constant" {
    ((outer ** 2 - 3 * core ** 2 + 2 * core ** 3 / outer) / 200.um ** 2).to("") } else { sinh(3 * x) / (x * sinh(3)) }, #{ label: "theory" });
if uptake == "constant" { theory::check("core", radius * cbrt(1 - fed), core, spacing); } else {
    // The bath's level holds a little beyond the surface. The mean over the inner sixth is 1.025 times the centre's.
    let share = max(0.03, spacing / radius);
    theory::check("centre", level.within(ball(centre, radius / 6)).mean() / 1.025, 3 / sinh(3), share * 0.3);
    theory::check("effectiveness", fed, 1 / tanh(3) - 1 / 3, share * 0.67);
}
