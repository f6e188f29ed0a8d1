// slow when emulated
import "shared/cases" as cases;
let reference = param("reference", false, "");
let water = cases::water(3);

for tolerance in [1e-3, 1e-5] {
    let common = #{ atoms: water, tolerance: tolerance, reference: reference, counts: 9 };
    cases::check("atoms outside the map", common + #{ origin: [4, 4, 30].angstrom });
    cases::check("axes of one node", common + #{ counts: [1, 40, 1], spacing: [50, 0.3, 7].angstrom });
    cases::check("a coarse map", common + #{ spacing: 6.angstrom });
    cases::check("one atom", common + #{ atoms: cases::charges([[0.1, 0.2, 0.3]], [-2]) });

    let sites = stack([arange(27) % 3, floor(arange(27) / 3) % 3, floor(arange(27) / 9)]);
    cases::check("atoms on nodes", common + #{ atoms: cases::charges(sites, random(27, 4) - 0.3), spacing: 0.5.angstrom, origin: [-1, -1, -1].angstrom });
    cases::check("atoms on each other", common + #{ atoms: concat(water, water) });
    cases::check("a dense clump", common + #{ atoms: cases::charges(random([700, 3], 5) * 2, random(700, 6) - 0.4) });

    let moved = water.with_column("x", water.x + 1e6.angstrom);
    cases::check("far from the origin", common + #{ atoms: moved });
    cases::check("two clusters far apart", common + #{ atoms: concat(water, moved), origin: [0, 0, 0].angstrom });

    let blank = simulation().add("msm", common + #{ atoms: water.with_column("charge", 0.e), method: "multilevel" });
    assert(blank.potential.rms() == 0.V && blank.energy() == 0.J && blank.plan().error == 0);
}
