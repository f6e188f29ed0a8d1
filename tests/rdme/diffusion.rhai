// large
// Hops, walls, faces and drift against their closed forms, with steps and without.
import "shared/helpers" as h;
let thorough = param("thorough", false);
let n = if thorough { 1000000 } else { 100000 };

let run = h::make([41, 41, 41], #{ species: #{ A: #{ initial: n, placed: ball([20.5, 20.5, 20.5].m, 0.1.m) } } });
run.sim.run(4.s);
let all = run.cell.molecules();
let ways = ["x", "y", "z"].map(|axis| all[axis].value("m") - 20.5);
for (way, axis) in ways {
    h::moments(way + 100, 100, 2, "a release");
    h::agrees((way ** 4).mean() - 3 * (way ** 2).mean() ** 2, 4 * (0.5 - 0.75), 4 * sqrt(24 / n), "its fourth cumulant");
    h::agrees((way * ways[(axis + 1) % 3]).mean(), 0, 2 / sqrt(n), "two axes");
}

for method in ["multiparticle", "next_subvolume"] {
    let n = if method == "multiparticle" { n } else { n / 50 };
    let halves = [#{ name: "one" }, #{ name: "two", within: box([0, 0].m, [2, 1].m) }];
    let between = #{ one: h::chance(0.25), two: h::chance(0.25), "one -> two": h::chance(0.24), "two -> one": h::chance(0.08) };
    let run = h::make([4, 1, 1], #{ method: method, types: halves, species: #{ A: n }, diffusivity: #{ A: between } });
    run.sim.run(60.s);
    h::share(run.cell.census().two[0], 0.75, n, `two types, ${method}`);

    let run = h::make([32, 1, 1], #{ method: method, faces: "closed", species: #{ A: #{ initial: n / 10, charge: 2, placed: box([0, 0].m, [7, 1].m) } } });
    run.cell.potential = |site| (0.125 * site.x / 1.m).with_unit("kT/e");
    run.sim.run(900.s);
    let x = run.cell.molecules().x.value("m") - 0.5;
    h::agrees(x.mean(), 3.51007, 4 / sqrt(x.size), `a slope, ${method}`);
    h::share((x < 0.5).sum(), 0.221273, x.size, `its foot, ${method}`);

    // Between two reservoirs the density falls in a line, from half a site beyond each face's sites.
    let full = n / 100;
    let run = h::make([7, 2, 2], #{ method: method, species: #{ A: 0 }, faces: #{ x_low: #{ reservoir: #{ A: h::density(full) } }, x_high: "absorbing", y: "periodic" } });
    run.sim.run(200.s);
    for x in 0..7 { h::agrees(run.cell.A.array()[x].sum(), full * (7 - x) / 2, sqrt(full * (7 - x) / 2), `a gradient, ${method}`); }
    h::closes(run.cell);

    let types = [#{ name: "bulk" }, #{ name: "source", kind: "reservoir", within: box([0, 0].m, [1, 2].m), concentrations: #{ A: h::density(full) } }, #{ name: "sink", kind: "absorbing", within: box([8, 0].m, [9, 2].m) }];
    let run = h::make([9, 2, 2], #{ method: method, faces: "closed", species: #{ A: 0 }, types: types });
    run.sim.run(200.s);
    let before = run.cell.ledger().outflow[1];
    run.sim.run(300.s);
    for x in 1..8 { h::agrees(run.cell.A.array()[x].sum(), full * (8 - x) / 2, sqrt(full * (8 - x) / 2), `reservoir sites, ${method}`); }
    h::agrees(run.cell.ledger().outflow[1] - before, 12.5 * full, sqrt(12.5 * full), `their flux, ${method}`);
    h::closes(run.cell);
}

let run = h::make([20, 1, 1], #{ faces: #{ x: "absorbing" }, species: #{ A: #{ initial: n, placed: box([4, 0].m, [5, 1].m) } } });
let stays = 0;
for step in 1..2500 { stays += run.cell.totals.sum(); run.sim.run(step.s); }
h::agrees(stays / n, 160, 175 / sqrt(n), "the time to leave");

// Nothing passes a shell, and no site is ever full.
let run = h::make([12, 12, 12], #{
    types: [#{ name: "outside" }, #{ name: "inside", within: ball([6, 6, 6].m, 3.m) }, #{ name: "shell", kind: "wall", around: "inside" }],
    species: #{ A: #{ initial: 100000, placed: ball([5.5, 5.5, 5.5].m, 0.1.m) }, fixed: #{ initial: 100000, placed: ball([0.5, 0.5, 0.5].m, 0.1.m) } },
    diffusivity: #{ A: h::chance(0.25) },
});
run.sim.run(40.s);
assert(run.cell.census().inside[0] == 100000 && run.cell.fixed.max() == 100000 && run.cell.site_types().touches[1] == "shell");
