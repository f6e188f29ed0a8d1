"""Each `with_` module has `compare(consort)`, which gives its results."""

from dataclasses import dataclass

ONE_CORE = ["--device=cpu", "--threads=1"]


@dataclass
class Result:
    case: str
    ours: float
    peer: str
    theirs: float
    difference: float
    """Between the two answers, as a share of their size."""
    allowed: float
