"""An all-electron molecule among smeared charges, against PySCF's QM/MM."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from pyscf import gto, qmmm, scf
from scipy.special import erf

molecule = gto.M(atom="C 0 0 -.53; O 0 .02 .68; H .1 .94 -1.11; H 0 -.94 -1.11", basis="def2-svp", verbose=0)
molecule.set_geom_(molecule.atom_coords() + 12, unit="bohr")
lines = []
for element in "COH":
    shells = gto.basis.load("def2-svp", element)
    lines += [f"{element} def2-SVP", str(len(shells))]
    for momentum, *rows in shells:
        lines += [f"1 {momentum} {momentum} {len(rows)} 1", *(" ".join(map(str, row)) for row in rows)]
Path("basis.txt").write_text("\n".join(lines))

random = np.random.default_rng(2)
ways = random.normal(size=(13, 3))
places = 12 + ways / np.linalg.norm(ways, axis=1, keepdims=True) * random.uniform(3.5, 8, size=(13, 1))
charges, widths = random.uniform(-0.8, 0.8, 13), random.uniform(0.8, 1.5, 13)
solved = qmmm.mm_charge(scf.RHF(molecule), places, charges, radii=widths, unit="bohr").run()
matrix = solved.make_rdm1()
right = solved.get_hcore() - scf.RHF(molecule).get_hcore()
gradient = solved.nuc_grad_method()
halves = np.einsum("xij,ij->ix", gradient.get_hcore() - scf.RHF(molecule).nuc_grad_method().get_hcore(), matrix)
forces = np.array([-2 * halves[first:last].sum(0) for *_, first, last in molecule.aoslice_by_atom()])

counts = (128, 128, 128)
points = np.stack(np.meshgrid(*[24 * np.arange(n) / n for n in counts], indexing="ij"), -1)
potential = np.zeros(counts)
for place, charge, width in zip(places, charges, widths, strict=True):
    distances = np.linalg.norm(points - place, axis=-1)
    potential -= charge * erf(distances / width) / distances
np.save("matrix.npy", matrix)
np.save("potential.npy", potential)
Path("script.rhai").write_text(f"""
    let atoms = table({molecule.atom_coords().tolist()}.bohr);
    atoms.element = ["C", "O", "H", "H"];
    let charges = table({places.tolist()}.bohr);
    charges.charge = {charges.tolist()}.e;
    charges.charge_radius = {widths.tolist()}.bohr;
    let settings = #{{ atoms: atoms, cell: [24, 24, 24].bohr, basis_file: "basis.txt", basis: "def2-SVP", order: "pyscf" }};
    let among = simulation().add("gaussgrid", settings + #{{ charges: charges }});
    let in_field = simulation().add("gaussgrid", settings);
    in_field.potential = read("potential.npy", #{{ units: "Ha" }});
    for own in [["charges", among], ["field", in_field]] {{
        let engine = own[1];
        engine.density_matrix = read("matrix.npy");
        write(`${{own[0]}}_matrix.npy`, engine.potential_matrix);
        write(`${{own[0]}}_energy.npy`, array([engine.energy()]));
        write(`${{own[0]}}_force.npy`, engine.force);
    }}
    write("charge_force.npy", among.charge_force);
    write("electrons.npy", array([among.electrons(), among.density.sum() * among.summary().levels.volume[0]]));
""")
subprocess.run([sys.argv[1], "run", "script.rhai", "--out=out", "--force", "--quiet"], check=True)
found = {path.stem: np.load(path) for path in Path("out").glob("*.npy")}

expected = {"charge_force": (-gradient.grad_hcore_mm(matrix), 1e-8), "electrons": (16, 1e-7)}
for name, tolerance in [("charges", 1e-8), ("field", 1e-6)]:
    expected[f"{name}_matrix"] = right, tolerance
    expected[f"{name}_energy"] = (right * matrix).sum(), tolerance
    expected[f"{name}_force"] = forces, tolerance
errors = {name: abs(found[name] - values).max() for name, (values, _) in expected.items()}
print(errors)
assert all(errors[name] < tolerance for name, (_, tolerance) in expected.items()), errors
