// A melanoma spheroid that grows until its core starves, against the radii that were measured.
//
// The measurements are the means for line 983b in Browning et al., eLife 10:e73020 (2021). The rates come
// from a continuum model that was fitted to the spheroids of 5,000 cells alone.
let seeded = param("seeded", [2500, 5000, 10000], "Which of the three experiments to run");
let end = param("end", 21.day, "The last day; the model starts on day 3");
let diameter = param("diameter", 24.um, "An agent's, at its birth");
let growth = param("growth", 0.29 / 1.day, "Of a cell's volume, where it has enough nutrient");
let enough = param("enough", 0.26, "That level, as a share of the medium's");
let depth = param("depth", 233.um, "The radius at which the centre runs out of nutrient");
let clearance = param("clearance", 0.96 / 1.day, "The rate at which dead cells shrink");

let days = [3, 7, 10, 14, 18, 21].day;
let measured = #{
    "2500": [156, 225, 277, 312, 327, 340].um, "5000": [182, 262, 304, 328, 353, 335].um, "10000": [223, 286, 314, 357, 356, 324].um,
};
let newborn = PI() / 6 * diameter ** 3;
// The share of the tissue that the agents fill.
let packing = 0.67;
// The nutrient need only settle in hours; its steady profile follows from `depth` alone.
let diffusivity = 60.with_unit("um^2/min");
let consumption = 6 * diffusivity / depth ** 2;
let exchange = 6.min;
let period = 30.min;

for count in seeded {
    if `${count}` !in measured { throw `there are measurements for 2500, 5000 and 10000 cells, and not for ${count}`; }
    let radii = measured[`${count}`];
    // In a growing population the mean volume is 2 ln 2 times a newborn's.
    let cells = fill(ball([0, 0, 0].um, radii[0]), cbrt(sqrt(2) * 2 * ln(2) * newborn / packing));
    cells.volume = newborn * 2 / (1 + random(cells.len));

    let sim = simulation(#{ name: `seeded_${count}` });
    let tissue = sim.add("cells", #{
        cells: cells, law: "spring", stiffness: 0.15 / 1.min, step: 1.5.min, precision: "f32", separation: 0.5,
        life_step: period, clearance: clearance, cleared_diameter: 0.4 * diameter,
        low: -440.um, high: 440.um, spacing: 20.um, diffusion_step: exchange, diffusion_method: "explicit", sampling: "linear",
        substances: #{ nutrient: #{ diffusivity: diffusivity, initial: 1.0, boundary: 1.0 } },
    });
    tissue.nutrient_pin = 1;
    let radius = || sqrt(5 / 3 * tissue.sum(|cell| cell.volume * norm(cell.position) ** 2) / tissue.volume.sum());
    sim.state.radius = radius.call();

    sim.every(period, || { sim.state.radius = radius.call(); });
    sim.every(period, tissue.on("voxels").each(|voxel| voxel.nutrient_pinned = norm(voxel.position) > sim.state.radius));
    sim.every(period, tissue.each(|cell| {
        // A gentle pull to the middle stands for the tissue's surface tension.
        cell.flow = -0.05.with_unit("um/min") * cell.position / (norm(cell.position) + 20.um);
        if cell.dead { return; }
        cell.nutrient_export = -consumption * cell.volume / packing;
        cell.growth = if cell.local_nutrient > enough { growth * cell.volume } else { 0 * growth * cell.volume };
        // It has run out where it cannot meet the next exchange.
        if cell.local_nutrient < consumption * exchange { cell.die(); }
        if cell.volume > 2 * newborn { cell.divide(); }
    }));

    // 0 is dead, 1 arrested and 2 growing.
    sim.record("state", tissue.map(|cell| if cell.dead { 0 } else if cell.local_nutrient > enough { 2 } else { 1 }), #{ every: 1.day });
    let outer = sim.record("radius", || sim.state.radius, #{ every: 6.h });
    let core = sim.record("necrotic_fraction", || cbrt(tissue.sum(|cell| if cell.dead { cell.volume } else { 0 * newborn }) / tissue.volume.sum()), #{ every: 6.h });
    sim.run(end - days[0]);

    let axes = #{ x_label: "time", label: `model, ${count} seeded` };
    plot("Radius", (outer.time + days[0]).to("day"), outer.values, axes);
    plot("Radius", days, radii, axes + #{ label: `measured, ${count} seeded`, style: "points" });
    plot("Necrotic radius over the whole", (core.time + days[0]).to("day"), core.values, axes);
    let reached = days <= end;
    let elapsed = days[reached] - days[0];
    let found = array(elapsed.to_list().map(|time| outer.at(time)));
    write(`radii_${count}.csv`, table().with_column("day", days[reached]).with_column("radius", found).with_column("measured", radii[reached]));
    report(`worst_error_${count}`, abs(found / radii[reached] - 1).max());
    if end >= 10.day { report(`necrotic_fraction_day_10_${count}`, core.at(7.day)); }
}
