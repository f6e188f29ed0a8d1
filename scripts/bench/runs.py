"""Runs Consort and reads what a run cost. The other tools here share it."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BENCH = Path(__file__).resolve().parent


@dataclass
class Run:
    seconds: float
    """From the command to its end."""
    memory: int
    """The process's peak, in bytes."""
    timings: dict[str, float]
    reported: dict[str, Any]
    manifest: str


def run(consort: str, script: str, *options: str, folder: Path | None = None, env: Mapping[str, str] = {}) -> Run:
    """`script` is a workflow's name, or a script's text, in which BENCH stands for this folder.

    It runs in `folder`, and leaves its results in `out` there.
    """
    with tempfile.TemporaryDirectory() as scratch:
        folder = folder or Path(scratch)
        if ";" in script:
            (folder / "script.rhai").write_text(script.replace("BENCH", str(BENCH)))
            script = "script.rhai"
        command = [os.path.abspath(consort), "run", script, "--quiet", "--force", "--out=out", *options]
        start = time.perf_counter()
        child = subprocess.Popen(command, cwd=folder, env=os.environ | dict(env), stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            raise subprocess.CalledProcessError(child.returncode, command)
        manifest = (folder / "out/manifest.ron").read_text()
        listed = manifest.split("timings: [")[1].split("],")[0]
        timings = {name: float(value) for name, value in re.findall(r'\("(.*)", (.*)\)', listed)}
        summary = json.loads((folder / "out/summary.json").read_text())
        reported = {name: own["value"] for name, own in summary.items()}
        return Run(seconds, 1024 * usage.ru_maxrss, timings, reported, manifest)


def generate(consort: str, kind: str, size: int, folder: Path) -> Path:
    """Writes an input by `inputs.py`. That is a process of its own, since a child's peak memory starts at its parent's."""
    command = [sys.executable, "-B", str(BENCH / "inputs.py"), consort, kind, str(size), str(folder)]
    return Path(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip())


def arguments(description: str | None, known: Iterable[str], device: bool = False) -> argparse.Namespace:
    """A tool's command line: the binary, perhaps a device, and the beginnings of its cases' names. Without any, `names` has all."""
    known = list(known)
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("consort", help="the binary")
    parser.add_argument("names", nargs="*", help=f"cases, or the beginnings of their names: {', '.join(known)}")
    if device:
        parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    given = parser.parse_intermixed_args()
    if not os.path.isfile(given.consort):
        parser.error(f"{given.consort} is no file")
    for name in given.names:
        if not any(own.startswith(name) for own in known):
            parser.error(f"no case begins with `{name}`; there are {', '.join(known)}")
    given.names = [own for own in known if own.startswith(tuple(given.names or [""]))]
    return given


def row(cells: Iterable[object]) -> None:
    """Prints a row of a Markdown table, with three digits of each number."""
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def header(*names: str) -> None:
    row(names)
    row(["---"] * len(names))
