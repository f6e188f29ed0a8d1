// Trials go back, keep small frames in memory, and write none. A fit finds how fast a plate cools.
import "consort:calibration" as calibration;
let sim = simulation();
let plate = sim.add("heat", #{ counts: [70, 60, 1], spacing: 1.m, diffusivity: 0.with_unit("m^2/s"), initial: 300.K, step: 1.s });
plate.temperature = 400.K;
let film = sim.record(plate.temperature, #{ every: 2.s });
let probes = sim.probe(plate.temperature, [#{ name: "near", x: 1.m, y: 1.m }, #{ name: "far", x: 9.m, y: 9.m }], #{ every: 1.s });
let mean = sim.record("mean", || plate.temperature.mean(), #{ every: 2.s });
sim.run(2.s);

let seen = sim.trial(|| {
    plate.cooling = 0.5 / 1.s;
    sim.run(6.s);
    for work in [|| film.len, || sim.every(1.s, || 0), || sim.trial(|| 0), || sim.snapshot(), || sim.points([[0, 0].m])] {
        let is_refused = false;
        try { work.call(); } catch { is_refused = true; }
        assert(is_refused);
    }
    [mean.values, mean.at(5.s), probes.table()]
});
assert((seen[0] == [325, 306.25].K).all() && seen[1] == 315.625.K && seen[2].far[0] == 350.K, `${seen}`);
try { sim.trial(|| { sim.run(3.s); throw "given up"; }); } catch { }
let other = simulation();
let is_refused = false;
try { sim.trial(|| other.run(1.s)); } catch { is_refused = true; }
let draws = [0, 1].map(|n| sim.trial(|| random([1])[0]));
assert(is_refused && draws[0] == draws[1] && random([1])[0] == draws[0]);
assert(sim.time == 2.s && plate.cooling == 0 / 1.s && plate.temperature.min() == 400.K);

let observed = table().with_column("time", [3, 4].s).with_column("far", [380, 364].K);
let fit = calibration::least_squares(sim, #{ rate: [0.01, 0.9].with_unit("1/s") }, |p| {
    plate.cooling = p.rate;
    sim.run(4.s);
    calibration::residuals(probes, observed)
});
assert(abs(fit.best.rate * 1.s - 0.2) < 1e-4, `${fit.best}`);
sim.run(4.s);
assert((film.time == [0, 2, 4].s).all() && mean.values.min() == 400.K);
