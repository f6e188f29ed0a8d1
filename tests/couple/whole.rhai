// slow when emulated
// Whole molecules between agents and a lattice: none is made or lost, and those who compete share what there is.
import "../time/shared/helpers" as h;

// Each of 500 sites has 10 molecules. Three eaters of one writer ask for 2, 6 and 12, and one of another for 20.
let sim = simulation();
let lattice = sim.add("rdme", #{ counts: [500, 1, 1], spacing: 1.m, step: 1.s, species: #{ A: 0 } });
lattice.A = 10;
let at = |count| table(#{ x: ((arange(500 * count) % 500) + 0.5).m, y: zeros(500 * count).m });
let eaters = sim.points(at.call(3));
let rivals = sim.points(at.call(1));
let wish = eaters.add_field("wish", |own| if own.id < 500 { -2 } else if own.id < 1000 { -6 } else { -12 });
sim.couple(wish, lattice.A_amount, #{ every: 1.s, debit: eaters.add_field("eaten", 0), max_leak: 0 });
sim.couple(rivals.map(|own| -20), lattice.A_amount, #{ every: 1.s, granted: rivals.add_field("got", 0), max_leak: 0 });
sim.run(1.s);
let eaten = eaters.eaten.reshape([3, 500]);
h::same(eaten.along(0, "sum") - rivals.got, zeros(500) + 10);
h::same(rivals.got, zeros(500) - 5);
assert(lattice.A.sum() == 0 && (abs(eaten - array([[0.5], [1.5], [3]])) < 1).all());
h::near(eaten.along(1, "mean"), [0.5, 1.5, 3], 4 * 0.5 / sqrt(500));
h::same(sim.ledger().map(|own| [own.requested, own.granted, own.leaked]), [[-10000, -2500, 0], [-10000, -2500, 0]]);

// Cells make, secrete, take up, divide and die, while molecules decay and escape.
let sim = simulation();
let medium = sim.add("rdme", #{
    counts: 6, spacing: 10.um, step: 0.25.s, species: #{ A: 3000 }, diffusivity: 50.with_unit("um^2/s"),
    reactions: [#{ equation: "A ->", c: 0.05 / 1.s }], faces: #{ x_low: "absorbing" },
});
let tissue = sim.add("cells", #{
    cells: 10.um + random([30, 3], 1) * 40.um, step: 0.5.s, life_step: 1.s, bounds: "closed", low: 0.um, high: 60.um, clearance: 0 / 1.s,
    columns: #{ inside: #{ start: 0, division: "binomial" }, fresh: 0 },
    defaults: #{ division_rate: 0.1 / 1.s, death_rate: 0.03 / 1.s },
});
sim.split([medium, tissue], #{ every: 1.s, scheme: "strang" });
sim.couple(tissue.map(|cell| if cell.dead { cell.inside } else { cell.inside / 3 }), medium.A_amount, #{ debit: tissue.inside, max_leak: 0 });
sim.couple(tissue.map(|cell| if cell.dead { 0 / 1.s } else { -25.5 / 1.s }), medium.A_amount, #{ debit: tissue.inside, max_leak: 0 });
sim.state.made = 0;
sim.every(1.s, || {
    tissue.each(|cell| { cell.fresh = if cell.dead { 0 } else { poisson(4) }; cell.inside += cell.fresh; });
    sim.state.made += tissue.fresh.sum();
});
sim.every(1.s, || {
    let gone = medium.tallies().events.sum() + medium.ledger().outflow.sum();
    assert(medium.A.sum() + tissue.inside.sum() + gone - sim.state.made == 3000 && tissue.inside.min() >= 0);
});
sim.run(15.s);
assert(tissue.count() > 60 && tissue.dead.sum() > 5 && sim.ledger()[1].granted > sim.ledger()[1].requested);

// A count parts binomially at a division.
let colony = simulation().add("cells", #{ cells: random([4000, 3], 2) * 1.cm, columns: #{ count: #{ start: 100, division: "binomial" } }, defaults: #{ division_ratio: 1 } });
colony.each(|cell| cell.divide());
h::same(colony["count"].array().reshape([2, 4000]).along(0, "sum"), zeros(4000) + 100);
h::near(colony["count"].sd(), 5, 4 * 5 / sqrt(8000));

// Poisson and binomial counts have their means, variances and chances of none.
let many = simulation().points(zeros([40000, 2]).m);
for own in [[|one| poisson(0.7), 0.7, 0.7, exp(-0.7)], [|one| poisson(900), 900, 900, 0], [|one| binomial(5, 0.3), 1.5, 1.05, 0.7 ** 5], [|one| binomial(2000, 0.9), 1800, 180, 0]] {
    let draws = many.map(own[0]).array();
    h::near(draws.mean(), own[1], 4 * sqrt(own[2] / 40000));
    h::near(draws.sd() ** 2 / own[2], 1, 4 * sqrt(3.5 / 40000));
    h::near((draws == 0).mean(), own[3], 0.01);
}
