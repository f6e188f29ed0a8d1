"""gaussgrid and orbitals against PySCF and NumPy's FFT."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from pyscf import gto, scf
from pyscf.pbc import gto as periodic
from pyscf.tools import molden


def run(script):
    Path("script.rhai").write_text(script)
    subprocess.run([sys.argv[1], "run", "script.rhai", "--out=out", "--force", "--quiet"], check=True)
    return {path.stem: np.load(path) for path in Path("out").glob("*.npy")}


def close(found, right, tolerance):
    assert abs(found - right).max() <= tolerance * abs(right).max(), abs(found - right).max()


# Matrices in PySCF's order, in a triclinic cell. The sets are out of the order of l, and one has two.
text = "O made\n3\n4 3 4 1 1 1\n1.1 1 1\n2 0 1 2 2 1\n2.1 .4 -.7 .5\n.6 .7 1 .6\n3 0 2 1 1 1 1\n.9 1 1 1\n"
Path("basis.txt").write_text(text)
shells = [[3, [1.1, 1]], [4, [1.1, 1]], [0, [2.1, 0.4, -0.7], [0.6, 0.7, 1]], [1, [2.1, 0.5], [0.6, 0.6]]]
shells += [[momentum, [0.9, 1]] for momentum in range(3)]
vectors = np.array([[6, 0.5, 0], [1, 5.5, 0], [-1, 1, 6.5]])
atoms = [("O", (0.2, 0.1, 0.3)), ("O", (1.5, -1.2, 1.9))]
cell = periodic.M(atom=atoms, a=vectors, basis=shells, unit="bohr", precision=1e-16)
random = np.random.default_rng(1)
matrix = random.normal(size=(cell.nao, cell.nao))
counts = (24, 20, 27)
potential = random.normal(size=counts)
np.save("matrix.npy", matrix)
np.save("potential.npy", potential)
found = run(f"""
    let settings = #{{
        atoms: table(#{{ element: ["O", "O"], x: [0.2, 1.5].bohr, y: [0.1, -1.2].bohr, z: [0.3, 1.9].bohr }}),
        cell: {vectors.tolist()}.bohr, basis_file: "basis.txt", basis: "made", order: "pyscf", eps: 1e-24,
    }};
    let one = simulation().add("gaussgrid", settings + #{{ counts: [{list(counts)}] }});
    one.density_matrix = read("matrix.npy");
    one.potential = read("potential.npy", #{{ units: "Ha" }});
    for name in ["density", "potential_matrix", "overlap_matrix"] {{ write(`${{name}}.npy`, one[name]); }}
    one.operator = "tau";
    write("kinetic.npy", one.overlap_matrix);
    let counts = [{list(counts)}, [16, 20, 15], [6, 9, 8]];
    let three = simulation().add("gaussgrid", settings + #{{ counts: counts, cutoff: 160.Ry, rel_cutoff: 14.Ry }});
    three.density_matrix = read("matrix.npy");
    for name in ["density_0", "density_1", "density_2"] {{ write(`${{name}}.npy`, three[name]); }}
    write("summed.npy", three.density);
""")
places = np.stack(np.meshgrid(*[np.arange(n) / n for n in counts], indexing="ij"), -1).reshape(-1, 3) @ vectors
values = cell.pbc_eval_gto("GTOval", places)
close(found["density"].ravel(), np.einsum("pi,ij,pj->p", values, matrix, values), 1e-10)
close(found["potential_matrix"], values.T * potential.ravel() @ values * cell.vol / potential.size, 1e-10)
close(found["overlap_matrix"], cell.pbc_intor("int1e_ovlp"), 1e-10)
close(found["kinetic"], cell.pbc_intor("int1e_kin"), 1e-10)

summed = 0
for level in range(3):
    assert abs(found[f"density_{level}"]).max() > 1e-3
    spectrum = np.fft.fftn(found[f"density_{level}"], norm="forward")
    for axis, (coarse, fine) in enumerate(zip(spectrum.shape, counts, strict=True)):
        padding = np.zeros((fine, coarse))
        for wave in range(-(coarse // 2), coarse // 2 + 1):
            padding[wave, wave] += 0.5 if 2 * abs(wave) == coarse else 1
        spectrum = np.moveaxis(np.tensordot(padding, spectrum, (1, axis)), 0, axis)
    summed += np.fft.ifftn(spectrum, norm="forward")
close(found["summed"], summed, 1e-13)

# An open shell with functions up to g, pure and Cartesian, and a pseudopotential.
places = np.vstack([random.normal(size=(40, 3)) * 2, [[0, 0, 0]]])
np.save("places.npy", places)
radical = {"atom": "O 0 0 0; H .3 .5 .8", "spin": 1, "basis": {"O": "cc-pvqz", "H": "cc-pvdz"}}
iodide = {"atom": "I 0 0 0; H .5 .9 1.2", "basis": "def2-svp", "ecp": {"I": "def2-svp"}}
for settings, method in [(radical, scf.UHF), (radical | {"cart": True}, scf.ROHF), (iodide, scf.UHF)]:
    molecule = gto.M(verbose=0, **settings)
    solved = method(molecule).run()
    molden.from_scf(solved, "file.molden")
    found = run("""
        let points = table(read("places.npy", #{ units: "bohr" }));
        let own = simulation().add("orbitals", #{ wavefunction: "file.molden", points: points });
        for name in ["density", "spin", "gradient", "tau", "esp"] { write(`${name}.npy`, own[name]); }
    """)
    alpha, beta = solved.make_rdm1()
    values = molecule.eval_gto(f"GTOval_{'cart' if molecule.cart else 'sph'}_deriv1", places)
    products = np.einsum("api,ij,bpj->abp", values, alpha + beta, values, optimize=True)
    close(found["density"], products[0, 0], 1e-8)
    close(found["gradient"], 2 * products[0, 1:].T, 1e-8)
    close(found["tau"], np.trace(products[1:, 1:]) / 2, 1e-8)
    assert abs(found["spin"] - np.einsum("pi,ij,pj->p", values[0], alpha - beta, values[0])).max() < 1e-4
    distances = np.linalg.norm(places[:, None] - molecule.atom_coords(), axis=2)
    nuclei = (molecule.atom_charges() / np.where(distances > 0, distances, np.inf)).sum(1)
    close(
        found["esp"], nuclei - np.einsum("pij,ij->p", molecule.intor("int1e_grids", grids=places), alpha + beta), 1e-9
    )
