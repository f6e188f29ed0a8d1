"""How time and memory grow from a usual size to ten times that, for each engine and each reader.

Memory is the process's peak less that of an empty run or, on a GPU, the peak of the buffers there.
"""

import tempfile
from pathlib import Path

from runs import Run, arguments, generate, header, row, run

TIMED = """
let start = wall_time();
{}
report("seconds", wall_time() - start);
report("on_device", memory_use().peak_device);
"""

# The usual size on a GPU, which is ten times the CPU's, what makes the input, and the work on it: setting up, and some steps.
ENGINES = {
    "msm": (
        400_000,
        'import "BENCH/msm/shared/water" as water; let atoms = water::water(round(cbrt(SIZE / 3)).to_int());',
        'simulation().add("msm", #{ atoms: atoms, spacing: 0.5.angstrom, padding: 0.angstrom }).potential.compute();',
    ),
    "cells": (
        1_000_000,
        'import "BENCH/cells/shared/tissue" as tissue; let cells = tissue::cells(round(cbrt(SIZE)).to_int());',
        'let sim = simulation(); sim.add("cells", #{ cells: cells, defaults: #{ mass: 1 } }); sim.run(1.min);',
    ),
    "flood": (
        1_000_000,
        'import "BENCH/flood/shared/dam" as dam; let mesh = dam::mesh(round(sqrt(SIZE / 2)).to_int());',
        """let sim = simulation(); let river = sim.add("flood", #{ terrain: mesh, max_step: 10.ms });
        river.level = |cell| 2.m + 1.m * sin(cell.x / 9.m);
        sim.run(0.5.s);""",
    ),
    "rdme": (
        16_000_000,
        "let each = round(SIZE / 30);",
        """let sim = simulation();
        sim.add("rdme", #{
            counts: round(cbrt(SIZE)), spacing: 16.nm, step: 50.us, diffusivity: 1.with_unit("um^2/s"),
            species: #{ A: each, B: each, C: each }, reactions: [#{ equation: "A + B <-> C", c: [60, 2] / 1.s }],
        });
        sim.run(10.ms);""",
    ),
    "pool": (
        200_000,
        "",
        """let sim = simulation(); sim.add("pool", #{ model: "BENCH/../rdme/shared/oscillator.xml", replicates: SIZE });
        sim.run(0.5.s);""",
    ),
    "gaussgrid": (
        80,
        'import "BENCH/gaussgrid/shared/water" as water; let box = water::generated(SIZE);',
        "let engine = water::engine(water::cases().B1, box); engine.collocate(); engine.potential = 1.Ha; engine.integrate();",
    ),
    "orbitals": (
        1_000_000,
        "",
        """let given = #{ wavefunction: "BENCH/../gaussgrid/shared/ammonia.molden", counts: round(cbrt(SIZE)) };
        simulation().add("orbitals", given).esp.compute();""",
    ),
}

READ = "read(PATH);"
FRAMES = "for frame in read(PATH) { frame.position; }"
ADD = 'simulation().add("{}", #{{ {} }});'
BASIS = 'basis_file: PATH, basis: "LAST", atoms: read("BENCH/../gaussgrid/shared/water.xyz"), cell: [6, 6, 6].angstrom'
READERS = {
    **dict.fromkeys(["pqr", "pdb", "xyz", "cif", "psf", "prmtop", "csv", "json"], (100_000, READ)),
    **dict.fromkeys(["tif", "asc", "dx", "cube", "mrc", "npy", "zarr"], (2_000_000, READ)),
    **dict.fromkeys(["2dm", "msh", "DAT"], (200_000, READ)),
    "geojson": (10_000, READ),
    "dcd": (40, FRAMES),
    "xtc": (400, FRAMES),
    "sbml.xml": (2000, ADD.format("pool", "model: PATH")),
    "lm": (1_000_000, ADD.format("rdme", "model: PATH")),
    "molden": (250_000, ADD.format("orbitals", "wavefunction: PATH, counts: 2")),
    "basis": (10_000, ADD.format("gaussgrid", BASIS)),
    "physicell.csv": (100_000, ADD.format("cells", "physicell_cells: PATH")),
    "snapshot.xml": (100_000, ADD.format("cells", "physicell_snapshot: PATH")),
}


def best(consort: str, script: str, device: str) -> Run:
    """Of two runs, since the first may compile kernels."""
    return min((run(consort, script, f"--device={device}") for _ in range(2)), key=lambda own: own.reported["seconds"])


def show(name: str, size: int, runs: list[Run], empty: int) -> None:
    times = [own.reported["seconds"] for own in runs]
    memory = [(own.reported["on_device"] or max(own.memory - empty, 1)) / 1e6 for own in runs]
    row([name, f"{size:,}", *times, times[1] / times[0], *(round(own) for own in memory), memory[1] / memory[0]])


def engine(consort: str, name: str, device: str) -> tuple[int, list[Run]]:
    size, before, work = ENGINES[name]
    size //= 1 if device == "cuda" else 10
    scripts = [(before + TIMED.format(work)).replace("SIZE", str(own)) for own in (size, 10 * size)]
    return size, [best(consort, script, device) for script in scripts]


def reader(consort: str, name: str) -> tuple[int, list[Run]]:
    size, work = READERS[name]
    runs = []
    for own in (size, 10 * size):
        with tempfile.TemporaryDirectory() as folder:
            path = generate(consort, name, own, Path(folder))
            runs.append(best(consort, TIMED.format(work).replace("PATH", f'"{path}"'), "cpu"))
    return size, runs


def main() -> None:
    cases = [*(f"engines/{name}" for name in ENGINES), *(f"readers/{name}" for name in READERS)]
    given = arguments(__doc__, cases, device=True)
    empty = best(given.consort, TIMED.format(""), "cpu").memory
    header("Case", "Size", "Seconds", "At ten times", "Growth", "MB", "At ten times", "Growth")
    for kind, name in (own.split("/") for own in given.names):
        found = engine(given.consort, name, given.device) if kind == "engines" else reader(given.consort, name)
        show(name, *found, empty)


if __name__ == "__main__":
    main()
