// Levels and amounts between every two kinds of support, of which the script's own are whole and the engines' are split.
import "../flood/shared/helpers" as h;
let sim = simulation();
let lattice = |counts, spacing| sim.add("rdme", #{ counts: counts, spacing: spacing, step: 1.s });
let plans = [
    sim.add("flood", #{ terrain: h::terrain("raster", 96, 10, 1.m) }), sim.add("flood", #{ terrain: h::terrain("raster", 48, 5, 2.m) }),
    sim.add("flood", #{ terrain: h::terrain("triangles", 96, 10, 1.m, 0.2) }), sim.grid(#{ counts: [24, 5], spacing: [4, 2].m }),
    sim.points([[10.2, 3.1], [50.3, 4.2], [90.1, 5.3]].m),
];
let boxes = [lattice.call([4, 4, 12], 1.m), lattice.call([2, 2, 6], 2.m), sim.grid(#{ counts: [3, 3, 9], spacing: 4.m / 3 }), sim.points([[1.2, 3.1, 0.7], [2.3, 0.2, 11.1]].m)];

for (all, kind) in [plans, boxes] {
    let fields = all.map(|own| own.add_field("ramp", |element| (element.x + 3 * element.z) / 1.m));
    for (source, from) in fields {
        for (target, to) in fields {
            // An amount cannot be shared out among points.
            for is_amount in if to + 1 < all.len { [false, true] } else { [false] } {
                if from == to || (from + 1 == all.len && !is_amount) { continue; }
                write(`${kind}_${from}_${to}_${is_amount}.npy`, source.onto(target, #{ extensive: is_amount, outside: if is_amount { "skip" } else { 0.0 } }));
            }
        }
    }
}
sim.couple(boxes[2].ramp.map(|own| own * 0.01.with_unit("kT/e")), boxes[0].potential, #{ every: 1.s, weights: "cubic" });
sim.couple(plans[1].ramp.map(|own| own * 1.L / 1.s), plans[0].water, #{ every: 1.s, integrate: true, substep: 0.5.s });
sim.couple(plans[0].depth.map(|own| own / 100.s), plans[2].rainfall, #{ every: 1.s, interpolate: "linear", substep: 0.5.s });
sim.run(3.s);
write("potential.npy", boxes[0].potential);
write("depth.npy", plans[2].depth);
write("ledger.json", sim.ledger());
