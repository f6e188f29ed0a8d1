"""Times small cases on one thread and on all of them."""

from runs import arguments, header, row, run

TISSUE = 'import "BENCH/cells/shared/tissue" as tissue; sim.add("cells", #{{ cells: tissue::cells({}) }});'
LATTICE = """sim.add("rdme", #{{
    counts: {}, spacing: 16.nm, step: 50.us, diffusivity: 1.with_unit("um^2/s"), species: #{{ A: {}, B: 0 }},
    reactions: [#{{ equation: "A <-> B", c: [2, 2] / 1.s }}],
}});"""
DAM = """import "BENCH/flood/shared/dam" as dam;
let river = sim.add("flood", #{{ terrain: dam::mesh({}) }}); river.level = |cell| 2.m + 1.m * sin(cell.x / 3.m);"""
PLATE = 'sim.add("heat", #{{ counts: {}, spacing: 1.m, diffusivity: 0.1.with_unit("m^2/s"), step: 1.s }});'
SUMS = """let grid = sim.grid(#{{ counts: {}, spacing: 1.m }}); grid.add_field("a", 1.0);
sim.every(1.s, grid.each(|own| own.a = 0.5 * own.a + 1));"""
MAP = """import "BENCH/msm/shared/water" as water;
let msm = sim.add("msm", #{ atoms: water::water(3), counts: 16 }); let places = msm.position.array();
sim.every(1.s, || { msm.position = places; msm.potential.compute(); });"""
WATER = """import "BENCH/gaussgrid/shared/water" as water;
let engine = water::engine(water::cases().B1, water::generated(1));
for turn in 0..50 { engine.collocate(); engine.integrate(); }"""

# What is set up, and the time to run to.
CASES = {
    "msm: 81 atoms on 16³": (MAP, "300.s"),
    "cells: 125": (TISSUE.format(5), "100.min"),
    "cells: 4,096": (TISSUE.format(16), "10.min"),
    "flood: 800 triangles": (DAM.format(20), "40.s"),
    "flood: 7,200 triangles": (DAM.format(60), "5.s"),
    "rdme: 500 molecules": (LATTICE.format(16, 500), "1.s"),
    "rdme: 10,000 molecules": (LATTICE.format(32, 10000), "100.ms"),
    "pool: 8 replicates": (
        'sim.add("pool", #{ model: "BENCH/../rdme/shared/oscillator.xml", replicates: 8 });',
        "400.s",
    ),
    "gaussgrid: one water": (WATER, "0.s"),
    "heat: 16³": (PLATE.format(16), "20000.s"),
    "heat: 40³": (PLATE.format(40), "2000.s"),
    "an operation on 32³": (SUMS.format(32), "10000.s"),
}


def main() -> None:
    given = arguments(__doc__, CASES)
    header("Case", "One thread (s)", "All (s)", "Ratio")
    for name in given.names:
        setup, end = CASES[name]
        timed = f'let start = wall_time(); let sim = simulation(); {setup} sim.run({end}); report("s", wall_time() - start);'
        one, many = (
            min(run(given.consort, timed, "--device=cpu", *options).reported["s"] for _ in range(2))
            for options in (["--threads=1"], [])
        )
        row([name, one, many, many / one])


if __name__ == "__main__":
    main()
