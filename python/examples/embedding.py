"""A PySCF SCF among polarisable ions, whose embedding matrix comes from a live interpreter in each iteration.

Each ion is a smeared core and a smeared shell on a spring. The electrons' force moves the shells, which changes the matrix.
"""

import tempfile
from pathlib import Path

import numpy as np
from pyscf import gto, scf

import consort

water = gto.M(atom="O 12 12 12; H 12 13.43 13.11; H 12 10.57 13.11", unit="bohr", basis="def2-svp", verbose=0)
cores = np.array([[12.0, 12, 6.5], [12, 17, 16]])
charges = np.array([2.0, -0.5, -1, -0.5])
STIFFNESS, RADIUS = 0.2, 0.5


def basis_file() -> str:
    """PySCF's basis in CP2K's format."""
    lines = []
    for element in "OH":
        shells = gto.basis.load("def2-svp", element)
        lines += [f"{element} def2-SVP", str(len(shells))]
        for momentum, *rows in shells:
            lines += [f"1 {momentum} {momentum} {len(rows)} 1", *(" ".join(map(str, row)) for row in rows)]
    return "\n".join(lines)


with tempfile.TemporaryDirectory() as folder, consort.Interpreter() as rhai:
    Path(folder, "basis.txt").write_text(basis_file())
    places = np.concatenate([cores, cores])
    rhai.eval(
        """
        let atoms = table(nuclei.bohr).with_column("element", elements);
        let ions = table(places.bohr).with_column("charge", charges.e).with_column("charge_radius", (0 * charges + charge_radius).bohr);
        let qm = simulation().add("gaussgrid", #{
            atoms: atoms, cell: [24, 24, 24].bohr, basis_file: file, basis: "def2-SVP", order: "pyscf", charges: ions,
        });
        """,
        nuclei=water.atom_coords(),
        elements=np.array(water.elements),
        places=places,
        charges=charges,
        charge_radius=RADIUS,
        file=Path(folder, "basis.txt"),
    )
    solver, diis = scf.RHF(water), scf.CDIIS()
    core, overlap, density = solver.get_hcore(), solver.get_ovlp(), solver.get_init_guess()
    for iteration in range(1, 100):
        rhai.set("qm.density_matrix", density)
        apart = places[2:, None] - water.atom_coords()
        of_nuclei = (water.atom_charges()[:, None] * apart / np.linalg.norm(apart, axis=2, keepdims=True) ** 3).sum(1)
        places[2:] = cores + (rhai.get("qm.charge_force", "Ha/bohr")[2:] + charges[2:, None] * of_nuclei) / STIFFNESS
        rhai.set("qm.charge_position", places, "bohr")
        embedded = core + rhai.get("qm.potential_matrix", "Ha")

        fock = diis.update(overlap, density, embedded + solver.get_veff(dm=density))
        levels, orbitals = solver.eig(fock, overlap)
        density, earlier = solver.make_rdm1(orbitals, solver.get_occ(levels)), density
        if abs(density - earlier).max() < 1e-8:
            break

energy = solver.energy_elec(density, embedded)[0]
print(f"the electrons' energy is {energy:.9f} Ha, after {iteration} iterations")
