// Wn: a box of n³ waters, each jittered about a site of a 3.125 Å lattice and turned at random.

fn water(n) {
    let count = n ** 3;
    let u = random([count, 6], 1).transpose();
    let index = arange(count);
    let site = stack([index % n, floor(index / n) % n, floor(index / n ** 2)]);
    let oxygen = 3.125 * (site + 0.35 + 0.3 * stack([u[0], u[1], u[2]]));

    // The first bond, and two directions across it.
    let c = 2 * u[3] - 1;
    let s = sqrt(1 - c ** 2);
    let alpha = 2 * PI() * u[4];
    let bond = stack([s * cos(alpha), s * sin(alpha), c]);
    let first = stack([c * cos(alpha), c * sin(alpha), -s]);
    let second = stack([-sin(alpha), cos(alpha), zeros(count)]);

    let gamma = (2 * PI() * u[5]).reshape([count, 1]);
    let angle = 104.52.deg;
    let other_bond = bond * cos(angle) + (first * cos(gamma) + second * sin(gamma)) * sin(angle);

    // One row a molecule: O, H, H for x, then for y, then for z.
    let molecules = stack([oxygen, oxygen + 0.9572 * bond, oxygen + 0.9572 * other_bond]).round(3).reshape([3 * count, 3]);
    let along = |axis| molecules[3 * index + axis].flatten().angstrom;
    let charge = (zeros([count, 1]) + [-0.834, 0.417, 0.417]).flatten().e;
    table(#{ x: along.call(0), y: along.call(1), z: along.call(2), charge: charge })
}
