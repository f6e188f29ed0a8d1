"""A `consort` process, and the messages to and from it."""

import contextlib
import io
import json
import logging
import os
import shutil
import signal
import subprocess
import threading
import warnings
import weakref
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ._errors import ConsortWarning, Died, exception_for

PROTOCOL = 1
STOPPED = 75
# An interrupt that is given this often kills the process.
PATIENCE = 3

log = logging.getLogger("consort")


def binary() -> Path:
    """The `consort` command: that of CONSORT_BINARY, or the wheel's own, or the one on the path."""
    if given := os.environ.get("CONSORT_BINARY"):
        return Path(given).absolute()
    with contextlib.suppress(metadata.PackageNotFoundError):
        for file in metadata.files("consort-sim") or []:
            if file.parts[-2:] == ("bin", "consort") and Path(str(file.locate())).is_file():
                return Path(str(file.locate())).resolve()
    if found := shutil.which("consort"):
        return Path(found)
    raise Died("the consort command is not found; install the wheel consort-sim, or set CONSORT_BINARY")


def _end(process: "subprocess.Popen[bytes]", owner: int, seconds: float) -> None:
    """Lets it finish its files if it is idle, and leaves nothing running."""
    if os.getpid() != owner:
        return
    # An idle one ends with its input. Its last few messages fit in the pipe.
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        if process.stdin:
            process.stdin.close()
        process.wait(seconds)
    # A sweep's members are in its group.
    if process.returncode is None or process.returncode < 0:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    if process.stdout:
        process.stdout.close()


_living: "weakref.WeakSet[Connection]" = weakref.WeakSet()


def _disown() -> None:
    """A forked child must not hold the pipes open, or neither side would see the other end."""
    with open(os.devnull, "r+b") as nothing:
        for connection in _living:
            for pipe in (connection.process.stdin, connection.process.stdout):
                if pipe and not pipe.closed:
                    os.dup2(nothing.fileno(), pipe.fileno(), inheritable=False)


os.register_at_fork(after_in_child=_disown)


class Connection:
    def __init__(self, arguments: Sequence[str]) -> None:
        try:
            # In a session of its own, it hears of Ctrl-C only from us.
            self.process = subprocess.Popen(
                [binary(), *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
        except OSError as error:
            raise Died(f"cannot start {binary()}: {error.strerror}") from error
        assert self.process.stdin and self.process.stdout
        self._requests: IO[bytes] = self.process.stdin
        self._answers: Any = self.process.stdout
        self._owner = os.getpid()
        _living.add(self)
        self._finalizer = weakref.finalize(self, _end, self.process, self._owner, 60)
        self._warnings: list[str] = []
        self.folder: Path | None = None
        with self.exchange():
            greeting = self._line() or {}
        if greeting.get("protocol") != PROTOCOL:
            self.close()
            raise Died(f"{binary()} does not speak protocol {PROTOCOL}; use the client of the same version")

    @property
    def is_open(self) -> bool:
        return self._finalizer.alive

    def close(self) -> None:
        self._finalizer()

    def kill(self) -> None:
        if self._finalizer.detach():
            _end(self.process, self._owner, 0)

    def interrupt(self) -> None:
        self.process.send_signal(signal.SIGINT)

    @contextlib.contextmanager
    def exchange(self) -> Iterator[None]:
        """Within it, Ctrl-C goes to the process, whose answer is awaited. Any other exception would leave half a message."""
        if not self.is_open:
            raise Died("this interpreter has ended")
        if os.getpid() != self._owner:
            raise Died("an interpreter serves only the process that made it; make one in each")
        presses = 0

        def pressed(*_: object) -> None:
            nonlocal presses
            presses += 1
            if presses == PATIENCE:
                raise KeyboardInterrupt("consort did not stop, and has been killed")
            self.interrupt()

        is_main = threading.current_thread() is threading.main_thread()
        earlier = signal.getsignal(signal.SIGINT) if is_main else None
        if callable(earlier):
            signal.signal(signal.SIGINT, pressed)
        try:
            yield
        except BaseException:
            self.kill()
            raise
        finally:
            if callable(earlier):
                signal.signal(signal.SIGINT, earlier)
        # They may be set to raise, so they wait until the answer is in.
        given, self._warnings = self._warnings, []
        for text in given:
            warnings.warn_explicit(text, ConsortWarning, "consort", 0)
        if presses:
            raise KeyboardInterrupt

    def send(self, request: dict[str, Any], arrays: Sequence[NDArray[Any]]) -> None:
        headers = [_header(array) for array in arrays]
        if arrays:
            request["arrays"] = [len(header) + array.nbytes for header, array in zip(headers, arrays, strict=True)]
        # If it has gone, the wait for its answer says how.
        with contextlib.suppress(BrokenPipeError):
            self._requests.write(json.dumps(request).encode() + b"\n")
            for header, array in zip(headers, arrays, strict=True):
                self._requests.write(header)
                self._requests.write(array.reshape(-1).view(np.uint8).data)
            self._requests.flush()

    def _line(self) -> dict[str, Any] | None:
        line = self._answers.readline()
        try:
            return dict(json.loads(line)) if line.endswith(b"\n") else None
        except (ValueError, TypeError):
            raise Died(f"{binary()} said {line[:80]!r}, which is no message") from None

    def _array(self) -> NDArray[Any]:
        try:
            npy.read_magic(self._answers)
            shape, _, dtype = npy.read_array_header_1_0(self._answers)
        except ValueError:
            raise self.death() from None
        array = np.empty(shape, dtype)
        if self._answers.readinto(array.reshape(-1).view(np.uint8).data) != array.nbytes:
            raise self.death()
        return array

    def receive(self) -> tuple[dict[str, Any], list[NDArray[Any]]] | None:
        """Passes on what the script says, up to a value or an error. It gives nothing once the process has ended."""
        while (message := self._line()) is not None:
            if "value" in message or "error" in message:
                return message, [self._array() for _ in message.get("arrays", ())]
            if "print" in message:
                print(message["print"])
            elif "log" in message:
                log.info("%s", message["log"])
            elif "warning" in message:
                self._warnings.append(message["warning"])
            elif message.get("folder"):
                self.folder = Path(message["folder"])
        return None

    def finish(self, may_fail: bool = False) -> int:
        """Waits for the end, and gives the exit status unless there is an error to raise. A sweep's members `may_fail`."""
        errors = []
        with self.exchange():
            with contextlib.suppress(BrokenPipeError):
                self._requests.close()
            while received := self.receive():
                errors += [exception_for(received[0]["error"])] if "error" in received[0] else []
            status = self.process.wait()
            self.close()
        if errors:
            errors[0].folder = self.folder
            raise errors[0]
        if status not in (0, STOPPED) and not (status == 1 and may_fail):
            raise self.death()
        return status

    def death(self) -> Died:
        self.close()
        status = self.process.returncode
        if status >= 0:
            return Died(f"consort ended with status {status}; see its standard error")
        cause = "; the system does that when memory runs out" if status == -signal.SIGKILL else ""
        return Died(f"consort was killed by {signal.Signals(-status).name}{cause}")


def _header(array: NDArray[Any]) -> bytes:
    header = io.BytesIO()
    npy.write_array_header_1_0(header, npy.header_data_from_array_1_0(array))
    return header.getvalue()
