// A square of side n metres, whose inner nodes are shaken. Every third square is a quadrilateral, and the rest two triangles.
fn shaken(sim, n) {
    let nodes = [];
    let shake = (random([n + 1, n + 1, 2], 3) - 0.5) * 0.4;
    for i in 0..=n { for j in 0..=n {
        let inner = if i % n == 0 || j % n == 0 { 0 } else { 1 };
        nodes.push([i + inner * shake[i][j][0], j + inner * shake[i][j][1]].m);
    } }
    let cells = [];
    for i in 0..n { for j in 0..n {
        let a = i * (n + 1) + j;
        if (i + 2 * j) % 3 == 0 { cells.push([a, a + n + 1, a + n + 2, a + 1]); }
        else { cells.push([a, a + n + 1, a + n + 2]); cells.push([a, a + 1, a + n + 2]); }
    } }
    sim.mesh(nodes, cells)
}
