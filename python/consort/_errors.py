"""What can go wrong."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Place:
    """A line of a script. Lines and columns count from 1."""

    file: str
    line: int
    column: int
    text: str


class ConsortError(Exception):
    """`places` has where it happened, and then the calls that led there. `folder` has what a failed run left."""

    def __init__(self, text: str, message: str = "", help: str | None = None, places: Sequence[Place] = ()) -> None:
        super().__init__(text)
        self.message = message or text
        self.help = help
        self.places = list(places)
        self.folder: Path | None = None

    @property
    def line(self) -> int | None:
        return self.places[0].line if self.places else None


class InputError(ConsortError):
    """A script, a file or a request was refused."""


class RunError(ConsortError):
    """Sound work failed, as when an assertion does or a field becomes NaN."""


class Died(ConsortError):
    """The `consort` process has ended, or could not start."""


class ConsortWarning(UserWarning):
    """A warning from a script or an engine."""


def exception_for(error: dict[str, Any]) -> ConsortError:
    kind = InputError if error["kind"] == "input" else RunError
    places = [Place(own["file"], own["line"], own["column"], own["text"]) for own in error["places"]]
    text = error["text"].removeprefix("error: ")
    if "--force" in text:
        text += " (in Python, out= and force=True)"
    return kind(text, error["message"], error["help"], places)
