"""Profiles one step of each benchmark with Nsight Compute, and says which units of the GPU its kernels keep busy.

It needs `ncu`, and leave to read the card's counters.
"""

import csv
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from runs import BENCH, arguments, header, row

# Shares of each unit's peak, in per cent.
UNITS = {
    "Issue slots": "sm__issue_active.avg.pct_of_peak_sustained_elapsed",
    "Integer pipe": "sm__inst_executed_pipe_alu.avg.pct_of_peak_sustained_elapsed",
    "f64 pipe": "sm__pipe_shared_cycles_active.avg.pct_of_peak_sustained_elapsed",
    "L1": "l1tex__throughput.avg.pct_of_peak_sustained_elapsed",
    "L2": "lts__throughput.avg.pct_of_peak_sustained_elapsed",
    "Memory": "dram__throughput.avg.pct_of_peak_sustained_elapsed",
}
TIME, LANES = "gpu__time_duration.sum", "smsp__thread_inst_executed_per_inst_executed.ratio"

RUN = 'let sim = simulation(); sim.add("{}", {}); sim.run({});'
TISSUE = 'import "BENCH/cells/shared/tissue" as tissue; '
LATTICE = '#{{ spacing: 16.nm, step: 50.us, diffusivity: 1.with_unit("um^2/s") }} + {}'
DAM = """import "BENCH/flood/shared/dam" as dam; let sim = simulation();
let river = sim.add("flood", #{{ terrain: dam::mesh(720), dry_depth: 1.mm, {} }});
river.level = |cell| 2.m + 0.5.m * sin(cell.x / 9.m); sim.run(0.5.s);"""
WATER = """import "BENCH/gaussgrid/shared/water" as water; let engine = water::engine(water::cases().{}, water::generated(64));
engine.collocate(); engine.potential = 1.Ha; engine.integrate();"""


def lattice(model: str) -> str:
    return 'import "BENCH/rdme/shared/models" as models; ' + RUN.format(
        "rdme", LATTICE.format(f"models::{model}"), "2.ms"
    )


def tissue(precision: str) -> str:
    settings = f'tissue::settings(100) + #{{ cells: tissue::cells(100), cutoff: 10.um, precision: "{precision}" }}'
    return TISSUE + RUN.format("cells", settings, "0.1.min")


# The script, the kernels of interest, how many of their launches to pass over, and how many to profile.
CASES = {
    "msm W32": (
        """import "BENCH/msm/shared/water" as water;
        let given = #{ atoms: water::water(32), origin: [0, 0, 0].angstrom, counts: 200, tolerance: 2e-3 };
        simulation().add("msm", given).potential.compute();""",
        "map|convolve",
        0,
        8,
    ),
    "cells f32": (tissue("f32"), "step_cells|build_lists|loose", 0, 8),
    "cells f64": (tissue("f64"), "step_cells", 2, 2),
    "circles": (
        TISSUE
        + """let sim = simulation();
        let given = #{ cells: (100 * random([1000000, 3], 1) - 50).um, law: "none", step: 1.s, precision: "f32" };
        sim.every(1.s, tissue::circles(sim.add("cells", given))); sim.run(4.s);""",
        "gather|place|count|store",
        4,
        8,
    ),
    "flood roe f64": (DAM.format('scheme: "roe"'), "step_tiles|mend", 8, 4),
    "flood roe f32": (DAM.format('scheme: "roe", precision: "f32"'), "step_tiles|mend", 8, 4),
    "flood muscl": (DAM.format('scheme: "muscl"'), "step_tiles", 4, 2),
    "flood solutes": (DAM.format('scheme: "roe", solutes: #{ a: #{}, b: #{}, c: #{} }'), "carry|step_tiles", 8, 4),
    "rdme B1": (lattice("binding(256, 0.1, 2)"), "^step$", 20, 2),
    "rdme B2": (lattice("binding(256, 1, 2)"), "^step$", 20, 2),
    "rdme B3": (lattice("binding(256, 0.01, 2)"), "^step$", 20, 2),
    "rdme B5": (lattice("min_system()"), "^step$", 20, 2),
    "rdme B6": (lattice("crowded_ball(1000)"), "^step$", 20, 4),
    "pool B7": (
        RUN.format("pool", '#{ model: "BENCH/../rdme/shared/oscillator.xml", replicates: 1000000 }', "1.s")
        + "sim.run(2.s);",
        "run_replicates",
        0,
        12,
    ),
    "deposit": (
        """let sim = simulation(); let grid = sim.grid(#{ counts: 100, spacing: 1.m });
        let gifts = sim.points(grid.map(|own| 0.97 * own.position + 1.m).array().reshape([1000000, 3])).add_field("gift", 1.3);
        sim.couple(gifts, grid.add_field("heap", 0.0, #{ extensive: true }), #{ every: 1.s }); sim.run(9.s);""",
        "scatter|store|extremes|moment",
        20,
        8,
    ),
    "gaussgrid B1": (WATER.format("B1"), "collocate|integrate", 0, 4),
    "gaussgrid B2": (WATER.format("B2"), "collocate|integrate", 0, 4),
}


def profile(consort: str, name: str, folder: Path) -> None:
    script, kernels, skipped, count = CASES[name]
    (folder / "case.rhai").write_text(script.replace("BENCH", str(BENCH)))
    metrics = ",".join([TIME, LANES, *UNITS.values()])
    options = ["--csv", "--log-file=log.csv", "--clock-control=none", "--cache-control=none", "--kill=yes"]
    chosen = [f"--kernel-name=regex:{kernels}", f"--launch-skip={skipped}", f"--launch-count={count}"]
    case = [consort, "run", "case.rhai", "--device=cuda", "--quiet", f"--out={name}"]
    subprocess.run(["ncu", *options, *chosen, f"--metrics={metrics}", *case], cwd=folder, check=False)
    launches: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    lines = (folder / "log.csv").read_text().splitlines()
    for own in csv.DictReader(line for line in lines if line.startswith('"')):
        value = float(own["Metric Value"].replace(",", "").replace("n/a", "nan"))
        launches[own["Kernel Name"], own["ID"]][own["Metric Name"]] = value
    if not launches:
        print(f"{name} was not profiled:", *lines, sep="\n", file=sys.stderr)
    # Each kernel's longest launch, since some have nothing to do.
    longest = {key[0]: found for key, found in sorted(launches.items(), key=lambda launch: launch[1][TIME])}
    for kernel, found in longest.items():
        row([name, f"`{kernel}`", found[TIME] / 1000, *(f"{found[metric]:.0f}" for metric in [LANES, *UNITS.values()])])


def main() -> None:
    given = arguments(__doc__, CASES)
    header("Case", "Kernel", "µs", "Lanes at work", *UNITS)
    with tempfile.TemporaryDirectory() as folder:
        for name in given.names:
            profile(os.path.abspath(given.consort), name, Path(folder))


if __name__ == "__main__":
    main()
