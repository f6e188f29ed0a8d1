// Rows of four numbers in [0, 1), each from 16 bits of SplitMix64.
fn draws(rows) {
    floor(random([rows, 4], 0) * 65536) / 65536
}

// n³ cells on a jittered lattice of 8 µm, which fill three quarters of it.
fn cells(n) {
    let u = draws(n ** 3).transpose();
    let id = arange(n ** 3);
    let along = |place, jitter| (8 * place + 2 + 4 * jitter).with_unit("um");
    table(#{
        id: id, x: along.call(id % n, u[0]), y: along.call(floor(id / n) % n, u[1]), z: along.call(floor(id / n ** 2), u[2]),
        diameter: (8 + 2 * u[3]).with_unit("um"),
    })
}

// The same at twice the size, for PhysiCell's law.
fn doubled(n) {
    let cells = cells(n);
    for name in ["x", "y", "z", "diameter"] { cells[name] = 2 * cells[name]; }
    cells
}

// The parameters that go with `cells(n)`.
fn settings(n) {
    #{ defaults: #{ mass: 1, adherence: 0.4.with_unit("um/min") }, bounds: "closed", low: 0.um, high: (8 * n).um }
}

// Each point moves by the mean of a push or a pull from those within 2 µm.
fn circles(points) {
    return points.each(|point| {
        let near = point.neighbours(2.um).filter(|other, r| r > 0.um);
        point.position += near.mean(|other, r| 0.05.um * sin(3.141 * r / 1.um) / r * (point.position - other.position), 0.um);
    });
}
