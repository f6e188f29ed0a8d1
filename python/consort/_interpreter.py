"""A live Rhai interpreter."""

import json
import threading
from collections.abc import Iterable, Mapping
from typing import Any, Self

from numpy.typing import NDArray

from ._connection import Connection
from ._errors import InputError, exception_for
from ._runs import PathLike, Run, flags
from ._values import Opaque, Quantity, decode, encode


class Interpreter:
    """A `consort repl` in a process of its own. Its variables, engines and device memory last until `close`."""

    def __init__(
        self,
        *,
        out: PathLike | None = None,
        force: bool = False,
        device: str = "auto",
        threads: int | None = None,
        seed: int = 1,
        plugins: Iterable[PathLike] = (),
    ) -> None:
        options = flags(out=out, force=force, device=device, threads=threads, seed=seed, plugin=list(plugins))
        self._lock = threading.Lock()
        self._connection = Connection(["repl", "--json", *options])
        try:
            # It says when it is ready.
            self._exchange(None, [])
        except BaseException:
            self._connection.close()
            raise

    def _exchange(self, request: dict[str, Any] | None, arrays: list[NDArray[Any]]) -> Any:
        with self._lock, self._connection.exchange():
            if request is not None:
                self._connection.send(request, arrays)
            received = self._connection.receive()
            if received is None:
                raise self._connection.death()
        answer, arrays = received
        if "error" in answer:
            raise exception_for(answer["error"])
        return decode(answer["value"], arrays)

    def _ask(self, code: str, kind: str, values: Mapping[str, Any]) -> Any:
        if not isinstance(code, str):
            raise TypeError(f"Rhai is text, and this is a {type(code).__name__}")
        arrays: list[NDArray[Any]] = []
        return self._exchange({"eval": code, kind: {name: encode(own, arrays) for name, own in values.items()}}, arrays)

    def eval(self, code: str, /, **values: Any) -> Any:
        """Runs some Rhai, and gives its last value unless it ends in a semicolon. `values` are variables for this call."""
        return self._ask(code, "with", values)

    def get(self, expression: str, unit: str | None = None) -> Any:
        """A variable, a field or any other value. With a `unit` it comes as bare numbers in that."""
        value = self.eval(
            expression if unit is None else f"({expression}\n).value({json.dumps(unit, ensure_ascii=False)})"
        )
        if isinstance(value, Opaque):
            raise InputError(f"`{expression}` is no data: it is {value.text}")
        return value.value if unit is not None and isinstance(value, Quantity) else value

    def set(self, target: str, value: Any, unit: str | None = None) -> None:
        """Assigns to a variable, which is made if there is none, or to such a thing as "river.manning"."""
        if unit is not None:
            if isinstance(value, Quantity):
                raise TypeError("give a Quantity or a `unit`, and not both")
            value = Quantity(value, unit)
        if target.isidentifier():
            self._ask("", "set", {target: value})
        else:
            self._ask(f"{target} = from_python;", "with", {"from_python": value})

    def interrupt(self) -> None:
        """From another thread, stops the call that is under way, which raises `RunError`."""
        self._connection.interrupt()

    def close(self) -> Run | None:
        """Ends the process. It gives the run folder, if anything was recorded, reported or written."""
        with self._lock:
            if self._connection.is_open:
                self._connection.finish()
        return Run(self._connection.folder) if self._connection.folder else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
