"""Times each ready-made workflow at a realistic size, from the command to the report, and says where the time went.

The case `first` times each engine's first step instead, with a cold cache of kernels and a warm one.
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from runs import BENCH, Run, arguments, generate, header, row, run

# Each setting is text, or the kind and the size of a generated file. The rest are the workflow's defaults.
Setting = str | tuple[str, int]
WATER, FRAMES = ("pqr", 98_304), ("dcd", 1000)
WORKFLOWS: dict[str, dict[str, Setting]] = {
    "msm/potential": {"structure": WATER},
    "msm/ions": {"count": "200", "charge": "1"},
    "msm/trajectory": {"structure": WATER, "trajectory": FRAMES},
    "msm/bond_field": {"structure": WATER, "trajectory": FRAMES, "from": "index 300", "to": "index 301"},
    "cells/relax": {"cells": ("csv", 1_000_000), "steps": "1000"},
    "cells/chemotaxis": {},
    "cells/sorting": {},
    "cells/spheroid": {},
    "flood/inundation": {"spacing": "20"},
    "flood/dam_break": {},
    "flood/spill": {},
    "flood/peka2d": {"case": ("DAT", 1_000_000)},
    "flood/calibrate": {},
    "rdme/min": {"spacing": "16", "end": "10"},
    "rdme/lm": {"model": ("lm", 1_000_000), "end": "5"},
    "rdme/sbml": {"replicates": "100000"},
    "rdme/growing_cell": {},
    "gaussgrid/fields": {"spacing": "0.1"},
    "gaussgrid/dft": {"structure": "waters.xyz", "rel_cutoff": "30"},
    "gaussgrid/replay": {},
    "heat/plate": {"cells": "512", "end": "30"},
    **{f"studies/{path.stem}": {} for path in sorted(BENCH.parent.glob("studies/*.rhai"))},
}
WATERS = """
import "BENCH/gaussgrid/shared/water" as water;
let box = water::generated(32);
write("waters.xyz", box.atoms, #{ cell: box.cell });
"""
# The manifest's timings that are no physics. An engine's time includes what it sets up in its first step.
OVERHEADS = {"starting", "reading", "writing", "recording", "reporting", "script", "kernels", "waiting for the disk"}

STEP = 'let sim = simulation(); sim.add("{}", #{{ {} }}); sim.run({});'
FIRST_STEPS = {
    "msm": 'simulation().add("msm", #{ atoms: read("BENCH/../msm/shared/hca.pqr.gz") }).potential.compute();',
    "cells": STEP.format("cells", "cells: fill(ball([0, 0, 0].um, 200.um), 8.um)", "0.01.min"),
    "flood": STEP.format("flood", 'terrain: read("BENCH/../flood/shared/jacksboro.tif"), rain: 1.cm / 1.h', "1.s"),
    "rdme": 'import "BENCH/../rdme/shared/min" as min; let sim = simulation();'
    'sim.add("rdme", min::model(16.nm) + #{ step: 50.us }); sim.run(50.us);',
    "pool": STEP.format("pool", 'model: "BENCH/../rdme/shared/oscillator.xml", replicates: 10000', "1.ms"),
    "gaussgrid": 'import "BENCH/gaussgrid/shared/water" as water;'
    "water::engine(water::cases().B1, water::generated(64)).collocate();",
    "orbitals": 'simulation().add("orbitals", #{ wavefunction: "BENCH/../gaussgrid/shared/ammonia.molden" }).density.compute();',
}


def first_steps(consort: str, device: str) -> None:
    header("Engine", "Cold (s)", "Warm (s)")
    for name, script in FIRST_STEPS.items():
        with tempfile.TemporaryDirectory() as cache:
            timed = f'let start = wall_time(); {script} report("seconds", wall_time() - start);'
            runs = [run(consort, timed, f"--device={device}", env={"CONSORT_CACHE": cache}) for _ in range(2)]
        row([name, *(own.reported["seconds"] for own in runs)])


def workflows(consort: str, device: str, names: list[str], folder: Path) -> None:
    run(consort, WATERS, "--device=cpu", folder=folder)
    (folder / "out/waters.xyz").rename(folder / "waters.xyz")
    kinds = {own for name in names for own in WORKFLOWS[name].values() if isinstance(own, tuple)}
    files: dict[Setting, Path] = {own: generate(consort, *own, folder) for own in kinds}
    files["waters.xyz"] = folder / "waters.xyz"

    def once(name: str) -> Run:
        settings = [f"--set={key}={files.get(value, value)}" for key, value in WORKFLOWS[name].items()]
        cache = {"CONSORT_CACHE": str(folder / "caches" / name)}
        return run(consort, name, f"--device={device}", *settings, env=cache)

    # Each fills an empty cache of its own, a few side by side.
    with ThreadPoolExecutor(6) as pool:
        cold = dict(zip(names, pool.map(once, names), strict=True)) if device == "cuda" else {}
    header("Workflow", "Whole (s)", "Physics", "The rest", "Most of that", "Compiling, if cold")
    for name in names:
        own = once(name)
        physics = sum(seconds for task, seconds in own.timings.items() if task not in OVERHEADS)
        rest = {task: seconds for task, seconds in own.timings.items() if task in OVERHEADS}
        rest["ending"] = own.seconds - sum(own.timings.values())
        most = ", ".join(f"{task} {rest[task]:.2f}" for task in sorted(rest, key=lambda task: -rest[task])[:3])
        row([name, own.seconds, physics, own.seconds - physics, most, cold.get(name, own).timings.get("kernels", 0.0)])


if __name__ == "__main__":
    given = arguments(__doc__, ["first", *WORKFLOWS], device=True)
    if "first" in given.names:
        first_steps(given.consort, given.device)
    if names := [name for name in given.names if name in WORKFLOWS]:
        with tempfile.TemporaryDirectory() as scratch:
            workflows(given.consort, given.device, names, Path(scratch))
