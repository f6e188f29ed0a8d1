// Every kind of face, site, source and edit, with each of them across the cuts. The molecules crowd at one end.
import "../rdme/shared/helpers" as h;
let layout = param("layout", "auto");

for z in ["periodic", "absorbing"] {
    let run = h::make([9, 7, 21], #{
        layout: layout, stranded: "move", faces: #{ x_low: #{ reservoir: #{ A: h::density(3) } }, y: "periodic", z: z },
        species: #{ A: #{ initial: 600, charge: 1 }, B: #{ initial: 900, potential: true, placed: box([0, 0, 0].m, [9, 7, 6].m) }, C: 0 },
        types: [
            #{ name: "bulk" }, #{ name: "gel", within: box([2, 0].m, [5, 3].m) }, #{ name: "rock", kind: "wall" },
            #{ name: "sink", kind: "absorbing", within: ball([7, 4, 10].m, 1.m) },
            #{ name: "well", kind: "reservoir", within: box([8, 6].m, [9, 7].m), concentrations: #{ B: h::density(5) } },
        ],
        diffusivity: h::chance(0.2),
        reactions: [#{ equation: "A + B <-> C", c: [0.4, 0.1] / 1.s }, #{ equation: "-> B", c: 0.2 / 1.s, within: "gel" }],
    });
    let cell = run.cell;
    cell.potential = |site| (0.125 * (site.index[2] % 3)).with_unit("kT/e");
    cell.B_potential = |site| (0.625 * (site.index[2] % 2)).kT;
    run.sim.record(cell.A, #{ every: 4.s, name: `A_${z}` });
    run.sim.probe(cell.C, [[3.5, 1.5, 2.5], [3.5, 1.5, 18.5]].m, #{ every: 2.s, name: `C_${z}` });
    run.sim.run(6.s);
    let before = run.sim.snapshot();
    cell.remove("A", 100, "gel");
    cell.add("C", 50);
    let found = [cell.add_at("A", [[0.5, 0.5, 0.5], [0.5, 0.5, 20.5]].m), cell.remove_at("C", [[2.5, 0.5, 0.5], [6.5, 5.5, 20.5]].m)];
    cell.paint([#{ name: "rock", within: box([0, 0, 3].m, [4, 7, 15].m) }]);
    cell.C_amount = |site| if random() < 0.1 { 2 } else { -1 };
    cell.A = |site| if site.index[0] == 5 { site.A + 1 } else { site.A };
    run.sim.run(12.s);
    h::closes(cell);
    write(`${z}/molecules.csv`, cell.molecules());
    write(`${z}/balance.csv`, cell.balance());
    write(`${z}/ledger.csv`, cell.ledger());
    write(`${z}/found.json`, #{ found: found, spread: cell.B.sd(), upper: cell.sum(|site| site.A * site.z), molecules: cell.summary().molecules });
    run.sim.restore(before);
    run.sim.run(8.s);
    write(`${z}/again.npy`, cell.B_concentration);
}
