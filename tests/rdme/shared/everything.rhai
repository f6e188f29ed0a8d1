// A small lattice with every feature at once, and a pool. What it writes depends on nothing but the seed.
import "helpers" as h;
let layout = param("layout", "auto");
let looks = param("looks", 1);

let species = #{ A: #{ initial: 600, charge: 1 }, B: #{ initial: 500, potential: true }, C: #{ initial: 0, within: ["bulk", "gel"] } };
// More species in one site than a thread has room for.
if param("crowded", false) { for n in 0..30 { species[`S${n}`] = #{ initial: 3, placed: ball([4.5, 2.5, 2.5].m, 0.1.m) }; } }
let run = h::make([19, 5, 6], #{
    layout: layout, species: species, faces: #{ x_low: #{ reservoir: #{ A: h::density(9) } }, x_high: "absorbing", z: "periodic" },
    types: [
        #{ name: "bulk" }, #{ name: "gel", within: ball([6, 2, 3].m, 3.m) }, #{ name: "rock", kind: "wall", within: box([12, 0].m, [14, 2].m) },
        #{ name: "sink", kind: "absorbing", within: ball([16, 4, 1].m, 1.m) }, #{ name: "well", kind: "reservoir", within: ball([10, 4, 5].m, 1.m), concentrations: #{ B: h::density(20) } },
    ],
    diffusivity: h::chance(0.2), constants: #{ burst: 0.05 / 1.s },
    reactions: [
        #{ equation: "A + B <-> C", c: [0.4, 0.1] / 1.s }, #{ equation: "-> B", c: 0.2 / 1.s, within: "gel" },
        #{ equation: "3 B -> B", c: 0.01 / 1.s }, #{ equation: "C -> C + 40 A", rate: "burst * exp(-sqrt(A)) * C^1.5 / (1 + C)" },
    ],
});
run.cell.potential = |site| (0.25 * site.index[1]).with_unit("kT/e");
run.cell.B_potential = |site| (0.625 * (site.index[2] % 2)).kT;
let pool = run.sim.add("pool", #{
    species: #{ X: 10, Y: 0 }, constants: #{ gain: 5 }, replicates: 520,
    reactions: [#{ equation: "-> X", rate: "gain / (1 + ln(1 + Y)^1.5)" }, #{ equation: "2 X <-> Y", c: [0.1, 0.5] / 1.s }],
    events: [#{ when: "Y > 6", set: #{ Y: "Y / 2" } }, #{ when: "time > 2.5", set: #{ gain: 1 } }],
});
for n in 1..=looks { run.sim.run(8.s * n / looks); run.cell.census(); }
run.cell.remove("A", 100, "gel");
run.cell.add("C", 50);
run.sim.run(14.s);
h::closes(run.cell);
write("molecules.csv", run.cell.molecules());
write("books.csv", run.cell.balance());
write("pool.csv", pool.table());
