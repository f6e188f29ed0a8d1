// The calibration module, against minima and scores that are known in closed form.
import "consort:calibration" as calibration;

fn refuses(work, words) {
    let said = "nothing";
    try { work.call(); } catch (cause) { said = `${cause}`; }
    assert(words in said, `expected "${words}", and got ${said}`);
}

// Rosenbrock's valley has its floor at (1, 1). With x held to 0.5, that moves to (0.5, 0.25).
let valley = |p| [10 * (p.y - p.x ** 2), 1 - p.x];
for (high, n) in [2, 0.5] {
    let bounds = #{ x: #{ low: -2, high: high, start: -1.2 }, y: [-1, 3] };
    let x = min(high, 1);
    let simplex = calibration::minimise((), bounds, |p| (array(valley.call(p)) ** 2).sum(), #{ tolerance: 1e-7, name: `simplex_${n}` });
    let squares = calibration::least_squares((), bounds, valley, #{ tolerance: 1e-8, step: 1e-7, name: `squares_${n}` });
    for fit in [simplex, squares] {
        assert(fit.converged && hypot(fit.best.x - x, fit.best.y - x * x) < 1e-4, `${fit.best}`);
        assert(fit.trials.x.max() <= high && fit.trials.y.min() >= -1);
    }
}
let six = #{ a: [-5, 9], b: [-5, 9], c: [-5, 9], d: [-5, 9], e: [-5, 9], f: [-5, 9] };
let corner = calibration::minimise((), six, |p| abs(array(p.values()) - arange(6)).sum(), #{ name: "corner", max_trials: 3000 });
assert(corner.converged && corner.cost < 0.02, `${corner.best}`);
let one = calibration::minimise((), #{ rate: #{ low: 1e-6 / 1.s, high: 60 / 1.min, log: true } }, |p| ln(p.rate * 1.h) ** 2 * 1.m, #{ name: "one" });
assert(abs(one.best.rate * 1.h - 1) < 2e-3 && one.cost < 1e-5.m);
let cut = calibration::least_squares((), #{ x: [-2, 2], y: [-1, 3] }, valley, #{ max_trials: 5, name: "cut" });
assert(!cut.converged && cut.trials.len <= 5);

// A straight line by regression: slope 1.1, intercept 1.1, s² = 2.7 / 2 and Sxx = 5.
let line = calibration::least_squares((), #{ slope: [0, 3].with_unit("m/s"), height: [-100, 500].cm }, |p| p.height + p.slope * arange(4).s - [1, 3, 2, 5].m, #{ name: "line" });
assert(abs(line.best.slope * 1.s - 1.1.m) < 1e-4.m && abs(line.best.height - 1.1.m) < 1e-4.m);
assert(abs(line.errors.slope * 1.s - sqrt(1.35 / 5) * 1.m) < 1e-6.m && abs(line.errors.height - sqrt(1.35 * 0.7) * 1.m) < 1e-6.m, `${line.errors}`);
let idle = calibration::least_squares((), #{ used: [0, 3], unused: [0, 1] }, |p| [p.used - 1, p.used - 2, 0], #{ name: "idle" });
assert(abs(idle.best.used - 1.5) < 1e-3 && idle.errors.unused == ());

// At the observed times the model is 1, 3 and 5 m. One time has a gap, and two lie outside.
let model = series([0, 1, 3].min, [0, 2, 6].m);
let gap = (zeros(1) / 0)[0];
let observed = table().with_column("t", [-5, 90, 30, 100, 150, 181].s).with_column("level", array([7, 200, 100, gap, 600, 9]).cm);
assert(abs(calibration::residuals(model, observed) - [100, 0, -100].cm).max() < 1e-12.m);
assert(abs(calibration::rmse(model, observed) - sqrt(2 / 3) * 1.m) < 1e-12.m);
assert(abs(calibration::nash_sutcliffe(model, observed) - (1 - 2 / 14)) < 1e-12);
assert(abs(calibration::kling_gupta(model, observed) - (1 - hypot(10 / sqrt(8 * 14) - 1, sqrt(8 / 14) - 1))) < 1e-12);
assert(abs(calibration::kling_gupta([2, 4, 6], [1, 2, 3]) - (1 - sqrt(2))) < 1e-12 && calibration::nash_sutcliffe([2, 2, 2], [1, 2, 3]) == 0);

// Columns go by name, and each has its own score.
let both = table().with_column("time", [0, 1, 2].s).with_column("a", [1, 2, 3]).with_column("b", [102, 102, 102]);
let seen = table().with_column("time", [0, 1, 2].s).with_column("B", [101, 102, 103]).with_column("a", [1, 2, 3]);
assert(calibration::nash_sutcliffe(both, seen) == 0.5 && calibration::rmse(both, seen.select(["time", "a"])) == 0);

refuses(|| calibration::rmse(both, seen.rename("B", "c")), "same names");
refuses(|| calibration::rmse(model, [1, 2, 3].m), "only one of the two has times");
refuses(|| calibration::rmse(model, series([1, 2].h, [1, 2].m)), "no observation");
refuses(|| calibration::rmse(model, series([1, 2].s, [1, 2].s)), "cannot convert");
refuses(|| calibration::rmse(model, series(["2026-01-01", "2026-01-02"], [1, 2].m)), "sim.time_of");
refuses(|| calibration::rmse([1, gap, 3], [1, 20, 3]), "the model is not finite");
let count = 0;
refuses(|| calibration::minimise((), #{ x: [0, 1] }, |p| { count += 1; p.x }), "it changed the captured");
refuses(|| calibration::nash_sutcliffe([1, 2], [3, 3]), "never changes");
refuses(|| calibration::minimise((), #{ x: [2, 1] }, |p| p.x), "a high above");
refuses(|| calibration::minimise((), #{ x: [0, 1] }, |p| 3, #{ name: "flat" }), "every trial gave the same");
refuses(|| calibration::minimise((), #{ x: [0, 1] }, |p| gap), "not finite");
refuses(|| calibration::minimise((), #{ x: [0, 1] }, |p| p.x, #{ tolerence: 1 }), "cannot have \"tolerence\"");
assert((simulation(#{ start: "2026-03-01" }).time_of(["2026-03-01T01:00", "2026-02-28"]) == [1, -24].h).all());
