"""Times rdme and flood on several ranks.

`cores`: single-threaded ranks on a domain that grows with them, beside as many separate runs.
`gpu`: one domain whole, and in partitions that share one GPU.
"""

import argparse
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from runs import run

RDME = """
let counts = [256, 256, {planes}];
let each = round(counts[0] * counts[1] * counts[2] / 30);
let sim = simulation();
sim.add("rdme", #{{
    counts: counts, faces: "periodic", spacing: 16.nm, step: 50.us, diffusivity: 1.with_unit("um^2/s"),
    species: #{{ A: each, B: each, C: each }}, reactions: [#{{ equation: "A + B <-> C", c: [60, 2] / 1.s }}],
}});
sim.run({steps} / 4 * 50.us);
let began = wall_time();
sim.run(5 * {steps} / 4 * 50.us);
report("found", [(wall_time() - began).value("s") / {steps}, 5 * {steps} / 4]);
"""

# A dam break in each square of 512 cells.
SQUARES = """
let sim = simulation();
let river = sim.add("flood", #{{ terrain: zeros([512 * {squares}, 512, 1]).m.on_grid([0.5, 0.5, 0].m, 1.m), scheme: "roe" }});
river.level = |cell| if hypot(cell.x % 512.m - 256.m, cell.y - 256.m) < 100.m {{ 4.m }} else {{ 1.m }};
sim.run(1.us);
let began = wall_time();
sim.run(20.s);
let seconds = (wall_time() - began).value("s");
report("found", [seconds / river.summary().steps, river.summary().steps]);
"""

TRIANGLES = """
import "BENCH/flood/shared/dam" as dam;
let found = dam::run(2880, dam::mesh(2880), true, #{});
report("found", [found.seconds / found.steps, found.steps]);
"""


@dataclass
class Step:
    """What one step costs, and rank 0's messages, bytes and waiting for each."""

    seconds: float
    messages: float
    sent: float
    waited: float


def step(consort: str, script: str, options: list[str], copies: int = 1) -> Step:
    """Of several copies side by side, it gives the slowest."""
    with ThreadPoolExecutor(copies) as pool:
        runs = list(pool.map(lambda _: run(consort, script, *options), range(copies)))
    seconds, steps = max(own.reported["found"] for own in runs)
    found = dict(re.findall(r"(\w+): ([\d.e-]+),", runs[0].manifest))
    return Step(seconds, *(float(found[key]) / steps for key in ("messages_sent", "bytes_sent", "seconds_waited")))


def show(name: str, one: Step, split: Step) -> None:
    print(
        f"{name}: {one.seconds * 1e6:.0f} µs a step, and on ranks {split.seconds * 1e6:.0f} µs: "
        f"{split.seconds / one.seconds:.2f} times, or {one.seconds / split.seconds:.0%}; "
        f"rank 0 sends {split.sent / 1000:.1f} kB in {split.messages:.1f} messages, and waits {split.waited * 1e6:.0f} µs",
        flush=True,
    )


def main(consort: str, kind: str, ranks: int | None) -> None:
    ranks = ranks or (8 if kind == "cores" else 4)
    if kind == "cores":
        options = ["--device=cpu", "--threads=1"]
        cases = {
            "rdme": [RDME.format(planes=32 * share, steps=600) for share in (1, ranks)],
            "flood": [SQUARES.format(squares=share) for share in (1, ranks)],
        }
        for name, (small, large) in cases.items():
            show(name, step(consort, small, options, ranks), step(consort, large, [*options, f"--ranks={ranks}"]))
    else:
        for name, script in {"rdme B1": RDME.format(planes=256, steps=9600), "flood B3": TRIANGLES}.items():
            show(name, *(step(consort, script, ["--device=cuda", f"--ranks={own}"]) for own in (1, ranks)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("consort", help="the binary")
    parser.add_argument("kind", choices=["cores", "gpu"])
    parser.add_argument("ranks", nargs="?", type=int)
    main(**vars(parser.parse_args()))
