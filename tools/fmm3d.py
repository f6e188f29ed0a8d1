"""Times fmm3dpy on W80's atoms, beside `msm` on one core: python fmm3d.py CONSORT."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"

import fmm3dpy
import numpy as np

SCRIPT = """
import "{water}" as water;
let atoms = water::water(80);
write("atoms.npy", stack([atoms.x.value("A"), atoms.y.value("A"), atoms.z.value("A"), atoms.charge.value("e")]));
let start = wall_time();
let msm = simulation().add("msm", #{{ atoms: atoms, tolerance: 1e-4 }});
msm.atom_field.compute();
report("seconds", wall_time() - start);
write("field.npy", msm.atom_field);
"""


def main(consort: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        script, out = Path(scratch, "s.rhai"), Path(scratch, "out")
        script.write_text(SCRIPT.format(water=Path(__file__).resolve().parents[1] / "scripts/bench/msm/shared/water"))
        options = ["--device", "cpu", "--threads", "1", "--quiet", "--out", str(out)]
        subprocess.run([consort, "run", str(script), *options], check=True)
        ours: float = json.loads((out / "summary.json").read_text())["seconds"]["value"]
        atoms, field = np.load(out / "atoms.npy"), np.load(out / "field.npy")

    start = time.perf_counter()
    result = fmm3dpy.lfmm3d(eps=1e-3, sources=atoms[:, :3].T, charges=atoms[:, 3], pg=2)
    theirs = time.perf_counter() - start
    # Its kernel is 1/(4πr), and it gives the gradient.
    difference = np.linalg.norm(field + 4 * np.pi * result.grad.T) / np.linalg.norm(field)
    print(f"msm {ours:.2f} s, fmm3dpy {theirs:.2f} s: {theirs / ours:.1f} times; fields differ by {difference:.1e}")


if __name__ == "__main__":
    main(sys.argv[1])
