"""Times a cube of the electrostatic potential by PySCF's cubegen and by Consort, each on one core, and compares them.

Usage: compare_cubegen.py CONSORT FILE.molden [NODES]. It needs `pip install pyscf`.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from pyscf import lib
from pyscf.tools import cubegen, molden


def main(consort: str, wavefunction: str, nodes: int) -> None:
    lib.num_threads(1)
    molecule, _, orbitals, occupations, _, _ = molden.load(wavefunction)
    matrix = orbitals * occupations @ orbitals.T
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        start = time.process_time()
        theirs = cubegen.mep(molecule, str(folder / "theirs.cube"), matrix, nx=nodes, ny=nodes, nz=nodes, margin=3.0)
        peer = time.process_time() - start

        settings = [f"wavefunction={wavefunction}", "fields=esp", f"counts={nodes}", "padding=3"]
        command = [consort, "run", "gaussgrid/fields", "--device=cpu", "--threads=1", "--quiet", f"--out={folder}/run"]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command + [f"--set={setting}" for setting in settings], check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        own = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        lines = (folder / "run/esp.cube").read_text().splitlines()[6 + molecule.natm :]
    ours = np.array(" ".join(lines).split(), dtype=float)
    error = (abs(ours - theirs.ravel()) / np.maximum(1, abs(ours))).max()
    print(f"PySCF {peer:.2f} s, Consort {own:.2f} s: {peer / own:.0f} times as fast; they differ by {error:.1e}")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]) if len(sys.argv) > 3 else 80)
