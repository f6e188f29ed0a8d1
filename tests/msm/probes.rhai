// Few points among many charges, which a GPU sums with a block for each point.
import "shared/cases" as cases;
let atoms = cases::water(7);
let places = (random([5, 3], 3) * 20).angstrom;
let common = #{ atoms: atoms, points: places, method: "exact", reference: param("reference", false, "") };

let open = simulation().add("msm", common);
let right = cases::coulomb(atoms, places);
assert(cases::error(open.point_potential, right.potential) < 1e-12 && cases::error(open.point_field, right.field) < 1e-12);

// Rock salt of 1,728 ions, at two of them: their neighbours' potential is Madelung's constant over the spacing.
let n = arange(1728);
let sites = stack([n % 12, floor(n / 12) % 12, floor(n / 144)]);
let salt = cases::charges(sites, 1 - 2 * (sites.along(1, "sum") % 2));
let crystal = simulation().add("msm", common + #{ atoms: salt, points: salt[0..2], periodic: "xyz", cell: [12, 12, 12].angstrom });
assert(abs(crystal.point_potential.value("e/A") - [-1.747564594633, 1.747564594633]).max() < 1e-8);
