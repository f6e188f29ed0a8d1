// Fields pass between engines where they are, and between identical supports without a copy.
import "../time/shared/helpers" as h;
let moved = |work| {
    let before = memory_use();
    work.call();
    #{ across: memory_use().uploaded + memory_use().downloaded - before.uploaded - before.downloaded, copied: memory_use().copied - before.copied }
};

let sim = simulation();
let pair = [400, 300].map(|start| h::block(sim, [20, 20, 1], #{ initial: start.K, cooling: 0.25 / 1.s }));
for n in 0..2 { sim.couple(pair[n].temperature, pair[1 - n].ambient); }
sim.run(1.s);
let bytes = moved.call(|| sim.run(4.s));
assert(bytes.copied == 0 && bytes.across == 0, `${bytes}`);
h::same(pair[0].temperature.max(), 350.K + 50.K / 16);
// The target keeps what it was given when the source changes.
pair[0].temperature = 0.K;
pair[1].each(|cell| cell.temperature += cell.neighbour(1, 0, 0).ambient);
h::same([pair[1].ambient.min(), pair[0].ambient.max(), pair[1].temperature.max()], [353.125, 346.875, 700].K);

// Any of these fields has at least 160 kB, and what crosses is a few sums and the engines' own reports.
let sim = simulation();
let lattice = sim.add("rdme", #{ counts: [200, 200, 1], spacing: 1.m, step: 1.s, species: #{ A: 40000 } });
let plate = h::block(sim, [150, 150, 1], #{ spacing: 1.25.m });
let agents = sim.add("cells", #{ cells: random([20000, 3], 1) * [180, 180, 1].m, law: "none", step: 1.s, columns: #{ seen: 0.K, eaten: 0 } });
sim.couple(plate.temperature, agents.seen);
sim.couple(agents.map(|own| -0.1 / 1.s), lattice.A_amount, #{ debit: agents.eaten });
sim.couple(lattice.A.map(|count| count * 1.J), plate.energy, #{ outside: "skip" });
sim.run(2.s);
let bytes = moved.call(|| sim.run(4.s));
assert(bytes.across < 20000, `${bytes}`);
assert(agents.eaten.sum() > 3000 && agents.eaten.sum() + lattice.A.sum() == 40000);
