// slow when emulated
// Crawling, chemotaxis, a flow and a random walk, against their moments.
import "shared/helpers" as h;
let reference = param("reference", false);
let count = 1500;
let crowd = #{ cells: zeros([count, 3]).with_unit("um"), law: "none", step: 0.1.min };
let squares = |cells| norm(cells.position) ** 2 / 1.um ** 2;

for dimensions in [2, 3] {
    let sim = simulation();
    let walkers = h::add(sim, reference, crowd + #{ dimensions: dimensions, defaults: #{ speed: h::speed(2), persistence: 4.min } });
    sim.run(10.min);
    let found = squares.call(walkers);
    h::near(found.mean(), 2 * 4 * 16 * (2.5 - 1 + exp(-2.5)), 3 * found.sd() / sqrt(count));
}

// The inputs come from elsewhere, and cells without a law are never searched.
let sim = simulation();
let eggs = h::add(sim, reference, crowd + #{ step: 1.s, columns: #{ depth: 0.m } });
let river = sim.grid(#{ counts: 2, spacing: 1.km, origin: -500.m });
river.add_field("velocity", [1, -0.5, 0].with_unit("m/s"));
river.add_field("mixing", 2.with_unit("m^2/s"));
river.add_field("depth", |own| 3.m + own.x / 1000);
sim.couple(river.velocity, eggs.flow);
sim.couple(river.mixing, eggs.diffusivity);
sim.couple(river.depth, eggs.depth);
sim.run(20.s);
h::near(eggs.position.along(0, "mean"), [20, -10, 0].m, 3 * sqrt(80 / count).m);
h::close(eggs.position.along(0, "sd") ** 2, 80.with_unit("m^2"), 3 * sqrt(2 / count));
h::near(eggs.depth, 3.m + eggs.position.x / 1000, 1e-12.m);
h::same(eggs.summary().rebuilds, 0);

// With all its bias on chemotaxis a cell goes straight up the gradient, or down it, and nowhere if there is none.
let sim = simulation();
let seekers = h::add(sim, reference, #{
    cells: h::balls([[50, 50, 50, 1], [50, 50, 50, 1], [50, 50, 50, 1]]).with_column("food_chemotaxis", [1, -2, 0]), law: "none", step: 1.min,
    low: 0.um, high: 100.um, spacing: 10.um, substances: #{ food: #{ diffusivity: 0.with_unit("um^2/min") } },
    defaults: #{ speed: h::speed(5), bias: 1 },
});
seekers.food = |voxel| (3 * voxel.x + 4 * voxel.y) / 1.m;
sim.run(2.min);
h::close(seekers.position, [[56, 58, 50], [44, 42, 50], [50, 50, 50]].um, 1e-12);

// Half a bias in the plane gives the heading cos(θ/2) along it, whose mean is 2/π.
let sim = simulation();
let biased = h::add(sim, reference, crowd + #{ dimensions: 2, step: 1.min, defaults: #{ speed: h::speed(1), bias: 0.5, bias_direction: [0, 7] } });
sim.run(1.min);
h::near(biased.position.y.mean(), (2 / PI()).um, 3 * biased.position.y.sd() / sqrt(count));
