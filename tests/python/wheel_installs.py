"""Installs the wheel in a new environment outside the checkout, and uses it with nothing else on the path."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
BIN = Path("environment/bin").absolute()
ALONE = {"PATH": "/usr/bin:/bin", "HOME": os.getcwd()}


def output(*command):
    return subprocess.run(command, env=ALONE, check=True, stdout=subprocess.PIPE, text=True).stdout


[wheel] = (ROOT / "target/wheels").glob("consort_sim-*-py3-none-manylinux_2_28_*.whl")
subprocess.run([sys.executable, "-m", "venv", "environment"], check=True)
wanted = [f"{wheel}[cuda13]", "pyscf==2.15.1", "nbconvert", "ipykernel", "matplotlib"]
subprocess.run([BIN / "pip", "install", "--quiet", *wanted], check=True)
shutil.copytree(ROOT / "python/examples", ".", dirs_exist_ok=True)

found = output(BIN / "consort", "doctor")
assert re.search(r"environment/lib/\S+/libnvrtc", found), found
plugins = list(Path(".cache/consort").glob("plugins-*/*.so"))
assert len(plugins) >= 7
for program in [BIN / "consort", *plugins]:
    needs = output("readelf", "--version-info", "--dynamic", program)
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs))) <= 28 and "libstdc++" not in needs, program

# PySCF's own smeared charges, where the shells have come to rest.
print(
    output(
        BIN / "python",
        "-c",
        """
from embedding import *
from pyscf import qmmm
right = qmmm.mm_charge(scf.RHF(water), places, charges, radii=[RADIUS] * 4, unit="bohr").run(conv_tol=1e-12)
assert abs(right.energy_elec()[0] - energy) < 1e-6 and abs(right.make_rdm1() - density).max() < 1e-5
assert iteration < 50 and abs(places[2:] - cores).max() > 0.01
""",
    )
)

output(BIN / "jupyter", "nbconvert", "--execute", "--to=notebook", "--inplace", "doses.ipynb")
cells = {own["id"]: json.dumps(own.get("outputs")) for own in json.loads(Path("doses.ipynb").read_text())["cells"]}
assert "image/png" in cells["plot"] and "<iframe" in cells["run"] and "living" in cells["run"]
# The mean of eight colonies of 400 has a standard error of up to 4%.
assert float(re.search(r"misfit is ([\d.]+)", cells["plot"])[1]) < 0.12, cells["plot"][:300]
