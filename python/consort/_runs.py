"""Whole runs and sweeps, and their folders."""

import html
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ._connection import STOPPED, Connection
from ._errors import RunError
from ._values import Quantity

if TYPE_CHECKING:
    import pandas
    import xarray

PathLike = str | os.PathLike[str]


@dataclass
class _Results:
    folder: Path

    def __post_init__(self) -> None:
        self.folder = Path(self.folder).absolute()
        if not (self.folder / "report.html").is_file():
            raise FileNotFoundError(f"{self.folder} holds no finished run")

    def open(self, group: str | None = None) -> "xarray.Dataset":
        """A group of results.zarr, such as "simulation_2". Values are read when they are used."""
        import xarray

        store = self.folder / "results.zarr"
        if group is None and not store.exists():
            return xarray.Dataset()
        return xarray.open_dataset(store, engine="zarr", group=group, decode_timedelta=False)

    @cached_property
    def dataset(self) -> "xarray.Dataset":
        """What was recorded, and large reported values."""
        return self.open()

    def _repr_html_(self) -> str:
        page = html.escape((self.folder / "report.html").read_text(encoding="utf-8"))
        return f'<iframe sandbox="allow-scripts" style="width:100%;height:720px;border:0" srcdoc="{page}"></iframe>'


class Run(_Results):
    """A run folder. It unpacks as `summary, dataset`, and in a notebook shows its report."""

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The small values that the script reported."""
        path = self.folder / "summary.json"
        entries = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
        return {name: _reported(own) for name, own in entries.items()}

    def __iter__(self) -> Iterator[Any]:
        return iter((self.summary, self.dataset))


class Sweep(_Results):
    """A sweep's folder. It unpacks as `summary, dataset`, and in a notebook shows its report."""

    @cached_property
    def summary(self) -> "pandas.DataFrame":
        """A row for each member."""
        import pandas

        return pandas.read_csv(self.folder / "members.csv", index_col="member", float_precision="round_trip")

    def __iter__(self) -> Iterator[Any]:
        return iter((self.summary, self.dataset))


def _reported(value: Any) -> Any:
    if isinstance(value, list):
        return [_reported(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() != {"value", "unit"} or not isinstance(value["unit"], str):
        return {key: _reported(item) for key, item in value.items()}
    if not value["unit"]:
        return _reported(value["value"])
    # JSON has no NaN, so one is null.
    numbers = np.array(value["value"], dtype=float)
    return Quantity(numbers if numbers.ndim else float(numbers), value["unit"])


def _spelt(value: Any) -> str:
    """As --set takes it."""
    if isinstance(value, Quantity):
        return f"{_spelt(value.value)} {value.unit}"
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, int | float):
        return repr(value)
    if isinstance(value, list | tuple) and not any(isinstance(item, list | tuple) for item in value):
        return ",".join(map(_spelt, value))
    raise TypeError(
        f"a parameter cannot be this {type(value).__name__}; give a number, text, a flat list or a Quantity"
    )


def _listed(name: str, values: Any) -> str:
    """As --vary takes them."""
    if isinstance(values, str):
        return values
    texts = [_spelt(Quantity(own, values.unit) if isinstance(values, Quantity) else own) for own in _each(values)]
    if not texts or any(";" in text for text in texts) or (len(texts) == 1 and "," in texts[0]):
        raise ValueError(f"{name} needs values to vary, none with a semicolon; a single one belongs in `parameters`")
    return ";".join(texts)


def _each(values: Any) -> Iterable[Any]:
    bare = values.value if isinstance(values, Quantity) else values
    return list(bare) if isinstance(bare, Iterable) else [bare]


def flags(**options: Any) -> list[str]:
    """Each as --name=value; one that is true stands alone, and one that is a list is repeated."""
    given = []
    for name, values in options.items():
        for value in values if isinstance(values, list) else [values]:
            if value is not None and value is not False:
                given.append("--" + name.replace("_", "-") + ("" if value is True else f"={_spelt(value)}"))
    return given


def _complete(command: str, script: PathLike, parameters: Mapping[str, Any] | None, options: list[str]) -> Path:
    settings = [f"--set={name}={_spelt(value)}" for name, value in (parameters or {}).items() if value is not None]
    connection = Connection([command, "--json", *settings, *options, "--", os.fspath(script)])
    if connection.finish(may_fail=command == "sweep") == STOPPED or connection.folder is None:
        error = RunError(f"the {command} was stopped, and can go on in {connection.folder}")
        error.folder = connection.folder
        raise error
    return connection.folder


def run(
    script: PathLike,
    parameters: Mapping[str, Any] | None = None,
    *,
    out: PathLike | None = None,
    force: bool = False,
    resume: bool = False,
    start_from: PathLike | None = None,
    checkpoint_every: str | float | None = None,
    device: str = "auto",
    threads: int | None = None,
    ranks: int | None = None,
    seed: int = 1,
    plugins: Iterable[PathLike] = (),
) -> Run:
    """Runs a script or a workflow, as `consort run` does."""
    options = flags(out=out, force=force, resume=resume, checkpoint_every=checkpoint_every, **{"from": start_from})
    options += flags(device=device, threads=threads, ranks=ranks, seed=seed, plugin=list(plugins))
    return Run(_complete("run", script, parameters, options))


def sweep(
    script: PathLike,
    vary: Mapping[str, Any] | None = None,
    parameters: Mapping[str, Any] | None = None,
    *,
    replicates: int = 1,
    together: bool = False,
    latin: int | None = None,
    design: PathLike | None = None,
    out: PathLike | None = None,
    start_from: PathLike | None = None,
    checkpoint_every: str | float | None = None,
    device: str = "auto",
    jobs: int | None = None,
    threads: int | None = None,
    seed: int = 1,
    plugins: Iterable[PathLike] = (),
) -> Sweep:
    """Runs a script for many values, as `consort sweep` does. A member that fails gives a warning, and NaN."""
    options = flags(vary=[f"{name}={_listed(name, values)}" for name, values in (vary or {}).items()])
    options += flags(replicates=replicates, together=together, latin=latin, design=design, **{"from": start_from})
    options += flags(out=out, checkpoint_every=checkpoint_every, device=device, jobs=jobs, threads=threads)
    return Sweep(_complete("sweep", script, parameters, options + flags(seed=seed, plugin=list(plugins))))
