// The converged density of a water molecule holds its eight valence electrons.
param("device_tolerance", 1e-6, "The SCF ends within its own tolerance");
let water = simulation().add("dft", #{
    atoms: read("../shared/water.xyz"), cell: [4, 4, 4].angstrom, cutoff: 100.Ry,
    basis_file: "../shared/basis.txt", basis: "DZVP-MOLOPT-SR-GTH", potential_file: "../shared/potentials.txt",
});
water.solve();
assert(abs(water.density.mean() * 4.angstrom ** 3 - 8) < 0.01, "electrons are lost");
