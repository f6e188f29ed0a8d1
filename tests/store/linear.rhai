// The host's linear algebra. The rows (2, 2, 1) and (2, −4, 4) are at right angles, so they are the eigenvectors of
// AᵀA, with the squares of their lengths as eigenvalues.
write("start.txt", "2\n2\n1\n2\n-4\n4\n");
let found = array(simulation().add("probe", #{ start: output("start.txt") }).eigensolve());
assert(abs(found[0..3] - [0, 9, 36]).max() < 1e-13, `the eigenvalues are ${found[0..3]}`);
let vectors = found[3..12].reshape([3, 3]);
for (right, row) in [[2, -1, -2], [2, 2, 1], [1, -2, 2]] {
    assert(abs(abs(dot(vectors[row], array(right))) - 3) < 1e-13, `eigenvector ${row} is ${vectors[row]}`);
}
assert(abs(abs(found[12..18]) - [0, 0, 3, 0, 0, 6]).max() < 1e-13, `their products with the rows are ${found[12..18]}`);
