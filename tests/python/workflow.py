"""The workflow's files, opened by GridDataFormats and xarray, against a sum done in NumPy."""

import csv
import json
import re
import subprocess
import sys
import warnings
from pathlib import Path

import gridData
import numpy as np
import xarray as xr

KCAL = 332.063713
THERMAL = 167100.947 / 310

rng = np.random.default_rng(5)
xyz = rng.uniform(-9, 9, (300, 3)).round(3) + [100, -40, 7]
charge = rng.uniform(-1, 1, 300).round(3)
probes = rng.uniform(-20, 20, (7, 3)) + [100, -40, 7]
lines = (f"ATOM {n} C ALA {n} {x:.3f} {y:.3f} {z:.3f} {q} 1.7" for n, ((x, y, z), q) in enumerate(zip(xyz, charge)))
Path("a.pqr").write_text("\n".join(lines))
np.savetxt("p.csv", probes / 10, delimiter=",", header="X [nm],Y [nm],Z [nm]")


def exact(targets):
    arms = targets[:, None] - xyz
    distance = np.linalg.norm(arms, axis=2)
    inverse = 1 / np.where(distance > 0, distance, np.inf)
    return inverse @ charge, np.einsum("ts,tsk->tk", charge * inverse**3, arms)


def relative_error(ours, right):
    return np.linalg.norm(ours - right) / np.linalg.norm(right)


def table(path):
    with open(path, encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    return header, np.array(rows, dtype=float)


for tolerance in (1e-3, 1e-5):
    out = Path(str(tolerance))
    settings = "structure=a.pqr points=p.csv origin=88.5,-52,-3 counts=31,22,17 spacing=0.75,1,1.25"
    settings += f" temperature=310 method=multilevel tolerance={tolerance}"
    arguments = [word for setting in settings.split() for word in ("--set", setting)]
    subprocess.run([sys.argv[1], "run", "msm/potential", "--out", out, *arguments], check=True)

    axes = [88.5 + 0.75 * np.arange(31), -52.0 + np.arange(22), -3 + 1.25 * np.arange(17)]
    nodes = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    right = THERMAL * exact(nodes.reshape(-1, 3))[0].reshape(31, 22, 17)

    dx = gridData.Grid(str(out / "potential.dx"))
    assert all(np.allclose(ours, axis) for ours, axis in zip(dx.midpoints, axes))
    assert relative_error(dx.grid, right) < tolerance

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        stored = xr.open_zarr(out / "results.zarr").potential
    assert stored.dims == ("x", "y", "z") and stored.units == "kT/e" and stored.x.units == "Å"
    assert all(np.array_equal(stored[name], axis) for name, axis in zip("xyz", axes))
    assert np.allclose(stored, dx.grid, rtol=1e-6, atol=0)

    header, rows = table(out / "points.csv")
    assert header == ["x [Å]", "y [Å]", "z [Å]", "potential [kT/e]"]
    assert np.allclose(rows[:, :3], probes) and relative_error(rows[:, 3], THERMAL * exact(probes)[0]) < tolerance

    header, rows = table(out / "atoms.csv")
    potential, field = exact(xyz)
    assert header == ["potential [kT/e]"] + [f"force_{axis} [kcal/mol/Å]" for axis in "xyz"]
    assert relative_error(rows[:, 0], THERMAL * potential) < tolerance
    assert relative_error(rows[:, 1:], KCAL * charge[:, None] * field) < tolerance

    energy = json.loads((out / "summary.json").read_text())["energy"]
    assert energy["unit"] == "kcal/mol" and abs(energy["value"] / (KCAL * charge @ potential / 2) - 1) < tolerance

    page = (out / "report.html").read_text(encoding="utf-8")
    assert page.count("data:image/png") == 4 and "potential [kT/e]" in page and "z = 7 Å" in page
    assert not re.search(r'(src|href)="(?!data:)', page)
