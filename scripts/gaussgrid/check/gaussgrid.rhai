// The density on the grid sums to Tr PS, which is known in closed form.
let water = simulation().add("gaussgrid", #{
    atoms: read("../shared/water.xyz"), cell: [5, 5, 5].angstrom, cutoff: 200.Ry,
    basis_file: "../shared/basis.txt", basis: "DZVP-MOLOPT-SR-GTH",
});
let size = water.summary().functions;
water.density_matrix = random([size, size], 1);
water.potential = |node| 0.1.Ha * cos(2 * PI() * node.z / 5.angstrom);
assert(abs(water.density.sum() * water.summary().levels.volume[0] - water.electrons()) < 1e-5, "electrons are lost");
