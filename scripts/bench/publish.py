"""Prints the table of docs/performance.md from the results of `consort bench --json`, and draws the README's chart."""

import argparse
import json
import math
import sys
from pathlib import Path
from typing import Any

from runs import header, row

Case = dict[str, Any]

HEADLINES = {
    ("msm", "W80 map, on the host"): "A map of 1.5 million atoms",
    ("cells", "tissue(256), f32"): "A step of 16.8 million cells",
    ("rdme", "B1"): "A step of 256³ lattice sites",
    ("gaussgrid", "B3 collocate"): "The density of 256 waters",
    ("flood", "B3, f64"): "A flood on 16.6 million triangles",
}
SOURCES = {"measured separately": "", "measured separately, on an H200": "†", "published": "‡"}


def duration(seconds: float) -> str:
    unit, scale = next((own for own in [("s", 1), ("ms", 1e3)] if seconds * own[1] >= 0.9995), ("µs", 1e6))
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def cells(case: Case | None) -> list[str]:
    """Its time, which is bold if it misses the target; the target; the share of the roofline; and the peer."""
    if case is None:
        return [""] * 4
    target, roofline, peer = case["target_seconds"], case["roofline"], case["peer"]
    mark = "**" if target and case["seconds"] > target else ""
    return [
        mark + duration(case["seconds"]) + mark,
        duration(target) if target else "",
        f"{100 * roofline['share']:.{int(roofline['share'] < 0.01)}f}% {roofline['bound']}" if roofline else "",
        f"{peer['name']} {duration(peer['seconds'])}{SOURCES[peer['source']]}" if peer else "",
    ]


def chart(found: dict[tuple[str, str, str], Case]) -> str:
    """A bar for each headline: how many times as fast as its peer, on a logarithmic axis from 1."""
    left, decade, each, bottom = 230, 140, 44, 36 + 44 * len(HEADLINES)
    parts = [
        '<text x="12" y="22" font-weight="bold">On an H100, against each peer\'s GPU code in separate runs (CP2K\'s on an H200)</text>'
    ]
    for power in range(3):
        x = left + decade * power
        parts.append(f'<path d="M{x} 36V{bottom}" stroke="#ddd"/>')
        parts.append(f'<text x="{x}" y="{bottom + 16}" text-anchor="middle" fill="#666">{10**power}×</text>')
    for place, ((engine, name), label) in enumerate(HEADLINES.items()):
        case, y = found[engine, name, "cuda"], 42 + each * place
        peer = case["peer"]
        width = decade * math.log10(ratio := peer["seconds"] / case["seconds"])
        times = f"{duration(case['seconds'])}; {peer['name']} {duration(peer['seconds'])}"
        parts += [
            f'<text x="12" y="{y + 13}" font-weight="bold">{engine}</text>',
            f'<text x="12" y="{y + 29}" fill="#444">{label}</text>',
            f'<rect x="{left}" y="{y + 2}" width="{width:.0f}" height="28" fill="#23739a"/>',
            f'<text x="{left + width - 8:.0f}" y="{y + 21}" text-anchor="end" fill="#fff" font-weight="bold">{ratio:.0f}×</text>',
            f'<text x="{left + width + 8:.0f}" y="{y + 21}">{times}</text>',
        ]
    size = f'width="730" height="{bottom + 26}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" fill="#111">'
    return "\n".join([opening, f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"])


def main(results: list[Path], picture: Path | None) -> None:
    cases = [case for path in results for case in json.loads(path.read_text())]
    if not all(case["correct"] for case in cases):
        sys.exit("a case gave a wrong answer")
    if any(case["quick"] for case in cases):
        sys.exit("the times of --quick compare with no others")
    found = {(case["engine"], case["case"], case["device"]): case for case in cases}
    header("Engine", "Case", "GPU", "Target", "Roofline", "Peer", "CPU", "CPU target", "CPU roofline", "CPU peer")
    for engine, name in sorted(dict.fromkeys(key[:2] for key in found), key=lambda key: key[0]):
        row(
            [
                engine,
                name.replace("*", r"\*"),
                *cells(found.get((engine, name, "cuda"))),
                *cells(found.get((engine, name, "cpu"))),
            ]
        )
    if picture:
        if lacking := [" ".join(key) for key in HEADLINES if (*key, "cuda") not in found]:
            sys.exit(f"the chart needs the GPU's times for {'; '.join(lacking)}")
        picture.write_text(chart(found))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, help="a later file's cases replace an earlier one's")
    parser.add_argument("--chart", dest="picture", type=Path, help="an SVG file to write, for an H100's results")
    main(**vars(parser.parse_args()))
