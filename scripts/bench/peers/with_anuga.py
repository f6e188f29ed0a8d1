"""Two seconds of flood's B1 on a quarter of its triangles, on all cores, at first and at second order.

Each program takes the steps that it needs. The answers are the depths, whose mean change is the measure of their difference.
"""

import os
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

import anuga
import numpy as np

from peers import Result
from runs import run

SECONDS = 2.0
SCRIPT = """
import "BENCH/flood/shared/dam" as dam;
let mesh = dam::mesh(360);
let sim = simulation();
let river = sim.add("flood", #{ terrain: mesh, scheme: param("scheme", "hll"), manning: 0.03, dry_depth: 1.mm });
river.bed = |cell| 0.5.m * (sin(PI() * cell.x / 90.m) * sin(PI() * cell.y / 90.m)) ** 2;
river.level = |cell| if hypot(cell.x - 180.m, cell.y - 180.m) < 72.m { 4.m } else { 1.m };
for own in [["nodes", mesh.nodes], ["cells", mesh.cells], ["bed", river.bed], ["before", river.depth]] { write(`${own[0]}.npy`, own[1]); }
let start = wall_time();
sim.run(SECONDS.s);
report("seconds", wall_time() - start);
write("after.npy", river.depth);
""".replace("SECONDS", str(SECONDS))


def compare_scheme(consort: str, scheme: str, algorithm: str) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        ours = run(consort, SCRIPT, "--device=cpu", f"--set=scheme={scheme}", folder=Path(folder)).reported["seconds"]
        names = ("nodes", "cells", "bed", "before", "after")
        nodes, cells, bed, before, after = (np.load(f"{folder}/out/{name}.npy") for name in names)
    cores = len(os.sched_getaffinity(0))
    domain = anuga.Domain(nodes, cells.astype(int))
    domain.set_flow_algorithm(algorithm)
    domain.set_omp_num_threads(cores, verbose=False)
    domain.set_store(False)
    for name, values in [("elevation", bed), ("stage", bed + before), ("friction", 0.03)]:
        domain.set_quantity(name, values, location="centroids")
    domain.set_boundary({"exterior": anuga.Reflective_boundary(domain)})
    moments = [time.perf_counter() for _ in domain.evolve(yieldstep=SECONDS, finaltime=SECONDS)]
    right = domain.quantities["stage"].centroid_values - bed
    difference = float(abs(after - right).mean() / abs(right - before).mean())
    case, peer = f"flood: `{scheme}` on 259,200 triangles, {cores} cores", f"ANUGA {version('anuga')}, {algorithm}"
    return Result(case, ours, peer, moments[-1] - moments[0], difference, 0.15)


def compare(consort: str) -> list[Result]:
    return [compare_scheme(consort, "hll", "DE0"), compare_scheme(consort, "muscl", "DE1")]
