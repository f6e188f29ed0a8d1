"""Runs Consort's scripts, and talks to a live interpreter. Simulations themselves are described in Rhai."""

from ._connection import binary
from ._errors import ConsortError, ConsortWarning, Died, InputError, Place, RunError
from ._interpreter import Interpreter
from ._runs import Run, Sweep, run, sweep
from ._values import Opaque, Quantity, Table

__all__ = [
    "ConsortError",
    "ConsortWarning",
    "Died",
    "InputError",
    "Interpreter",
    "Opaque",
    "Place",
    "Quantity",
    "Run",
    "RunError",
    "Sweep",
    "Table",
    "binary",
    "run",
    "sweep",
]
