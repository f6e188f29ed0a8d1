"""The field at 1.5 million atoms, on one core. Our time includes making and measuring the plan."""

import tempfile
import time
from importlib.metadata import version
from pathlib import Path

import fmm3dpy
import numpy as np
from threadpoolctl import threadpool_limits

from peers import ONE_CORE, Result
from runs import run

SCRIPT = """
import "BENCH/msm/shared/water" as water;
let atoms = water::water(80);
write("atoms.npy", stack([atoms.x.value("A"), atoms.y.value("A"), atoms.z.value("A"), atoms.charge.value("e")]));
let start = wall_time();
let msm = simulation().add("msm", #{ atoms: atoms, tolerance: 1e-4 });
msm.atom_field.compute();
report("seconds", wall_time() - start);
write("field.npy", msm.atom_field);
"""


def compare(consort: str) -> list[Result]:
    with tempfile.TemporaryDirectory() as folder:
        ours = run(consort, SCRIPT, *ONE_CORE, folder=Path(folder)).reported["seconds"]
        atoms, field = (np.load(f"{folder}/out/{name}.npy") for name in ("atoms", "field"))
    with threadpool_limits(1):
        start = time.perf_counter()
        result = fmm3dpy.lfmm3d(eps=1e-3, sources=atoms[:, :3].T, charges=atoms[:, 3], pg=2)
        theirs = time.perf_counter() - start
    # Its kernel is 1/(4πr), and it gives the gradient.
    difference = float(np.linalg.norm(field + 4 * np.pi * result.grad.T) / np.linalg.norm(field))
    return [Result("msm: W80's atoms, one core", ours, f"fmm3dpy {version('fmm3dpy')}", theirs, difference, 1e-3)]
