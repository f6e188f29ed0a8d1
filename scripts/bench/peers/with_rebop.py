"""Trajectories of Vilar's oscillator to t = 200 with 201 samples, on one core. The answer is the mean count of C."""

import time
from importlib.metadata import version

import numpy as np
import rebop

from peers import ONE_CORE, Result
from runs import run

SCRIPT = """
let sim = simulation();
let pool = sim.add("pool", #{ model: "BENCH/../rdme/shared/oscillator.xml", replicates: 256 });
let start = wall_time();
report("mean", array(arange(201).to_list().map(|time| { sim.run(time.s); pool.C.mean() })).mean());
report("seconds", (wall_time() - start) / 256);
"""
REACTIONS = [
    (1, "Da A", "Pa"),
    (50, "Pa", "Da A"),
    (1, "Dr A", "Pr"),
    (100, "Pr", "Dr A"),
    (50, "Da", "Da Ma"),
    (500, "Pa", "Pa Ma"),
    (0.01, "Dr", "Dr Mr"),
    (50, "Pr", "Pr Mr"),
    (50, "Ma", "Ma A"),
    (5, "Mr", "Mr R"),
    (2, "A R", "C"),
    (1, "C", "R"),
    (10, "Ma", ""),
    (0.5, "Mr", ""),
    (1, "A", ""),
    (0.2, "R", ""),
]
TRAJECTORIES = 64


def compare(consort: str) -> list[Result]:
    ours = run(consort, SCRIPT, *ONE_CORE).reported
    model = rebop.Gillespie()
    for rate, reactants, products in REACTIONS:
        model.add_reaction(rate, reactants.split(), products.split())
    start = time.perf_counter()
    runs = [model.run({"Da": 1, "Dr": 1}, tmax=200, nb_steps=200, rng=seed) for seed in range(TRAJECTORIES)]
    theirs = (time.perf_counter() - start) / TRAJECTORIES
    means = np.array([float(own.C.mean()) for own in runs])
    # Four standard errors of the difference.
    allowed = float(4 * means.std(ddof=1) * np.sqrt(1 / TRAJECTORIES + 1 / 256) / means.mean())
    difference = float(abs(ours["mean"] / means.mean() - 1))
    peer = f"rebop {version('rebop')}"
    return [Result("pool: a trajectory of B7, one core", ours["seconds"], peer, theirs, difference, allowed)]
