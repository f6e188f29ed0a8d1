"""Fits two values of Manning's n with SciPy. Each trial reuses one live model."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

import consort

with consort.Interpreter() as rhai:
    x, y = np.meshgrid(np.arange(5.0, 400, 10), np.arange(5.0, 110, 10), indexing="ij")
    in_channel = (abs(y - 55) < 15)[..., None]
    rhai.set("bed", 0.002 * (400 - x[..., None]) + np.where(in_channel, 0, 0.8), "m")
    rhai.eval("""
        let sim = simulation();
        let river = sim.add("flood", #{
            terrain: bed.on_grid([5, 5, 0].m, 10.m), boundaries: [#{ along: "east", kind: "free" }],
            inflows: [#{ at: box([0, 40].m, [10, 70].m), discharge: series([0, 10].min, [10, 100].with_unit("m^3/s")) }],
            gauges: [#{ x: 85.m, y: 55.m }, #{ x: 245.m, y: 55.m }],
        });
        let gauges = sim.record(river.gauge_level, #{ every: 1.min, from: 1.min });
    """)

    def levels(values: NDArray[np.float64]) -> NDArray[np.float64]:
        trial = 'sim.trial(|| { river.manning = n; sim.run(12.min); gauges.values.value("m") })'
        return np.ravel(rhai.eval(trial, n=np.where(in_channel, values[0], values[1])))

    # These stand for measurements, with an error of 2 mm.
    observed = levels(np.array([0.03, 0.08]))
    observed += np.random.default_rng(1).normal(0, 0.002, observed.shape)
    fit = least_squares(lambda values: levels(values) - observed, [0.05, 0.05], bounds=(0.01, 0.2), diff_step=1e-3)

print(f"channel {fit.x[0]:.4f}, plain {fit.x[1]:.4f}")
