"""What the tests of the client share. They use the one in this checkout, with the binary that they are given."""

import os
import sys
from pathlib import Path

SOURCE = Path(__file__).parents[2] / "python"
EXAMPLES = SOURCE / "examples"
sys.path.insert(0, str(SOURCE))
os.environ.update(CONSORT_BINARY=sys.argv[1], PYTHONPATH=str(SOURCE))

import consort

__all__ = ["EXAMPLES", "consort", "raises"]


def raises(kind, words, function, *arguments, **options):
    try:
        function(*arguments, **options)
    except kind as error:
        assert words in str(error), error
        return error
    raise AssertionError(f"no {kind.__name__}")
