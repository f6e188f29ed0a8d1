"""A cube of ammonia's electrostatic potential on 80³ nodes, from the Molden file to the written cube, on one core."""

import tempfile
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np
from pyscf.tools import cubegen, molden
from threadpoolctl import threadpool_limits

from peers import ONE_CORE, Result
from runs import BENCH, run

NODES = 80


def compare(consort: str) -> list[Result]:
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        start = time.perf_counter()
        molecule, _, orbitals, occupations, _, _ = molden.load(str(BENCH.parent / "gaussgrid/shared/ammonia.molden"))
        matrix = orbitals * occupations @ orbitals.T
        right = cubegen.mep(molecule, f"{folder}/theirs.cube", matrix, nx=NODES, ny=NODES, nz=NODES, margin=3.0)
        theirs = time.perf_counter() - start
        settings = [f"--set={setting}" for setting in ("fields=esp", f"counts={NODES}", "padding=3")]
        ours = run(consort, "gaussgrid/fields", *ONE_CORE, *settings, folder=Path(folder)).seconds
        lines = Path(folder, "out/esp.cube").read_text().splitlines()[6 + molecule.natm :]
    found = np.array(" ".join(lines).split(), dtype=float)
    difference = float((abs(found - right.ravel()) / np.maximum(1, abs(found))).max())
    return [Result("gaussgrid: B4's potential, one core", ours, f"PySCF {version('pyscf')}", theirs, difference, 1e-4)]
