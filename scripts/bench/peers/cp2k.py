"""Times an SCF by CP2K, with diagonalisation, and by Consort on the same cores, and compares their results.

Usage: cp2k.py CONSORT STRUCTURE.xyz BASIS_FILE BASIS POTENTIAL_FILE [pade|pbe] [CUTOFF] [REL_CUTOFF]
It needs `cp2k` and `mpirun`, as Debian's package has them, and an optimised BLAS. CP2K gets a rank for each core.
"""

import csv
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

INPUT = """&GLOBAL
RUN_TYPE ENERGY_FORCE
&END
&FORCE_EVAL
STRESS_TENSOR ANALYTICAL
&PRINT
&FORCES
&END
&STRESS_TENSOR
&END
&END
&DFT
BASIS_SET_FILE_NAME {basis_file}
POTENTIAL_FILE_NAME {potential_file}
&MGRID
CUTOFF {cutoff}
REL_CUTOFF {rel_cutoff}
&END
&QS
EPS_DEFAULT 1e-12
&END
&SCF
EPS_SCF 1e-6
MAX_SCF 100
&DIAGONALIZATION
&END
&PRINT
&RESTART OFF
&END
&END
&END
&XC
&XC_FUNCTIONAL {functional}
&END
&END
&END
&SUBSYS
&CELL
{cell}
&END
&COORD
{atoms}
&END
{kinds}
&END
&END
"""


def timed(command: list[str], folder: Path) -> tuple[str, float]:
    start = time.perf_counter()
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    ran = subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE, text=True)
    return ran.stdout, time.perf_counter() - start


def cp2k_input(settings: dict[str, str]) -> str:
    lines = Path(settings["structure"]).read_text().splitlines()
    atoms = [line.split()[:4] for line in lines[2 : 2 + int(lines[0])]]
    lattice = lines[1].split('Lattice="')[1].split('"')[0].split()
    kind = f"BASIS_SET {settings['basis']}\nPOTENTIAL GTH-{settings['functional'].upper()}"
    return INPUT.format(
        cell="\n".join(" ".join([name, *lattice[3 * row : 3 * row + 3]]) for row, name in enumerate("ABC")),
        atoms="\n".join(map(" ".join, atoms)),
        kinds="\n".join(f"&KIND {element}\n{kind}\n&END" for element in {atom[0] for atom in atoms}),
        **settings,
    )


def main(consort: str, settings: dict[str, str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, cores = Path(name), str(len(os.sched_getaffinity(0)))
        (folder / "scf.inp").write_text(cp2k_input(settings))
        log, peer = timed(["mpirun", "-n", cores, "cp2k", "-i", "scf.inp"], folder)
        command = [consort, "run", "gaussgrid/dft", "--device=cpu", "--quiet", "--out=run"]
        _, own = timed(command + [f"--set={key}={value}" for key, value in settings.items()], folder)
        ours = {key: own["value"] for key, own in json.loads((folder / "run/summary.json").read_text()).items()}
        forces = list(csv.reader((folder / "run/forces.csv").open()))[1:]

    def rows(pattern: str) -> list[list[str]]:
        return [row.split() for row in re.findall(pattern, log, re.MULTILINE)]

    def farthest(found: list[list[str]], right: list[list[str]]) -> float:
        pairs = zip(found, right, strict=True)
        return max(abs(float(a) - float(b)) for both in pairs for a, b in zip(*both, strict=True))

    steps = rows(r"SCF run converged in +(\d+)")[0][0]
    print(f"CP2K {peer:.1f} s in {steps} iterations, Consort {own:.1f} s in {ours['iterations']}, on {cores} cores")
    energy = float(rows(r"ENERGY\| Total FORCE_EVAL.*: +(\S+)")[0][0])
    print(f"CP2K's energy is {energy:.9f} Ha, and ours differs by {ours['energy'] - energy:.1e}")
    their_forces = rows(r"^ +\d+ +\d+ +[A-Za-z]+((?: +-?\d+\.\d{8}){3})$")
    their_stress = rows(r"STRESS\| +[xyz]((?: +\S+E\S+){3})$")
    print(f"forces differ by {farthest(forces, their_forces):.1e} Ha/bohr at most")
    print(f"the stress by {farthest(ours['stress'], their_stress):.1e} GPa")


if __name__ == "__main__":
    binary, structure, basis_file, potential_file = (str(Path(sys.argv[index]).resolve()) for index in (1, 2, 3, 5))
    files = {"structure": structure, "basis_file": basis_file, "basis": sys.argv[4], "potential_file": potential_file}
    defaults = {"functional": "pade", "cutoff": "280", "rel_cutoff": "30"}
    main(binary, files | defaults | dict(zip(defaults, sys.argv[6:], strict=False)))
