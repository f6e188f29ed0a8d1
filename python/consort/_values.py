"""Values as Python has them, and as they cross."""

import datetime
import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, eq=False)
class Quantity:
    """A number or an array, with its unit. A map has its `grid` too: `origin`, `steps`, `counts`, `unit` and more."""

    value: Any
    unit: str
    grid: dict[str, Any] | None = field(default=None, repr=False)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Quantity) and self.unit == other.unit and np.array_equal(self.value, other.value)

    def __str__(self) -> str:
        return f"{self.value} {self.unit}".rstrip()

    def __format__(self, style: str) -> str:
        return f"{self.value:{style}} {self.unit}".rstrip()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.value, dtype=dtype, copy=copy) if copy else np.asarray(self.value, dtype=dtype)


class Table(dict[str, Any]):
    """Columns by name, each an array or a `Quantity`."""

    def to_pandas(self) -> "pandas.DataFrame":
        """With units in the headings, as in "time [s]"."""
        import pandas

        headings = [f"{name} [{own.unit}]" if isinstance(own, Quantity) else name for name, own in self.items()]
        return pandas.DataFrame(dict(zip(headings, map(np.asarray, self.values()), strict=True)))


@dataclass(frozen=True)
class Opaque:
    """Something that cannot leave the interpreter, such as an engine, as it prints."""

    text: str

    def __repr__(self) -> str:
        return self.text


def decode(value: Any, arrays: list[NDArray[Any]]) -> Any:
    if isinstance(value, list):
        return [decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    match value["type"]:
        case "number":
            return Quantity(float(value["value"]), value["unit"]) if value["unit"] else float(value["value"])
        case "array":
            array = arrays[value["index"]]
            return Quantity(array, value["unit"], value["grid"]) if value["unit"] or value["grid"] else array
        case "texts":
            return np.array(value["values"], dtype=str).reshape(value["shape"])
        case "map":
            return {key: decode(item, arrays) for key, item in value["entries"].items()}
        case "table":
            return Table({name: decode(column, arrays) for name, column in value["columns"].items()})
    return Opaque(str(value.get("text", value["type"])))


def encode(value: Any, arrays: list[NDArray[Any]]) -> Any:
    """It adds to `arrays` those that are to follow the request."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if isinstance(value, datetime.date):
        value = value.isoformat()
    elif isinstance(value, datetime.timedelta):
        value = Quantity(value.total_seconds(), "s")
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, int):
        if not -(2**63) <= value < 2**63:
            raise OverflowError(f"{value} does not fit in 64 bits; give it as a float")
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else {"type": "number", "value": str(value)}
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, list | tuple):
        return [encode(item, arrays) for item in value]
    if isinstance(value, Quantity):
        return _encode_array(value.value, value.unit, value.grid, arrays)
    if isinstance(value, Table) or hasattr(value, "columns"):
        return {"type": "table", "columns": dict(_encode_column(str(name), value[name], arrays) for name in value)}
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {"type": "map", "entries": {key: encode(item, arrays) for key, item in value.items()}}
    # xarray keeps a unit among its attributes, and Pint beside the magnitude.
    if hasattr(value, "magnitude") and hasattr(value, "units"):
        return _encode_array(value.magnitude, f"{value.units:~C}".replace("**", "^"), None, arrays)
    if hasattr(value, "__array__") and not hasattr(value, "unit"):
        return _encode_array(value, getattr(value, "attrs", {}).get("units", ""), None, arrays)
    raise TypeError(
        f"a script cannot take this {type(value).__name__}; give numbers, text, arrays, a Quantity or a Table"
    )


def _encode_column(heading: str, values: Any, arrays: list[NDArray[Any]]) -> tuple[str, Any]:
    """A heading may have a unit, as in a CSV file."""
    try:
        if not isinstance(values, Quantity) and (found := re.fullmatch(r"(.*?)\s*\[(.*)\]", heading)):
            return found[1], _encode_array(values, found[2], None, arrays)
        return heading, encode(np.asarray(values) if isinstance(values, list | tuple) else values, arrays)
    except TypeError as error:
        raise TypeError(f"the column {heading!r}: {error}") from None


def _encode_array(values: Any, unit: str, grid: dict[str, Any] | None, arrays: list[NDArray[Any]]) -> Any:
    array = np.ma.filled(values.astype(float), np.nan) if isinstance(values, np.ma.MaskedArray) else np.asarray(values)
    if array.dtype.kind == "M":
        array = np.datetime_as_string(array)
    elif array.dtype.kind == "m":
        array, unit = array / np.timedelta64(1, "s"), "s"
    elif array.dtype.kind == "O" and array.size and all(isinstance(own, datetime.date) for own in array.flat):
        array = np.array([own.isoformat() for own in array.flat]).reshape(array.shape)
    if array.dtype.kind in "UOT" and not unit and all(isinstance(text, str) for text in array.flat):
        texts = array.ravel().tolist()
        return {"type": "texts", "shape": array.shape, "values": texts} if array.ndim else texts[0]
    if array.dtype.kind not in "biuf":
        raise TypeError(
            f"a script cannot take values of type {array.dtype}; give numbers, dates or text, with NaN or '' for a gap"
        )
    if array.ndim == 0:
        return {"type": "number", "value": repr(float(array)), "unit": unit} if unit else encode(array.item(), arrays)
    if array.dtype.kind == "f" and array.itemsize not in (4, 8):
        array = array.astype(float)
    arrays.append(np.ascontiguousarray(array))
    return {"type": "array", "index": len(arrays) - 1, "unit": unit, "grid": grid}
