"""Values as Python has them, and as they cross."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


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


class Table(dict[str, Any]):
    """Columns by name, each an array or a `Quantity`."""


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
        columns = {str(name): _as_column(value[name]) for name in value}
        return {"type": "table", "columns": {name: encode(column, arrays) for name, column in columns.items()}}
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


def _as_column(values: Any) -> Any:
    return np.asarray(values) if isinstance(values, list | tuple) else values


def _encode_array(values: Any, unit: str, grid: dict[str, Any] | None, arrays: list[NDArray[Any]]) -> Any:
    array = np.ma.filled(values.astype(float), np.nan) if isinstance(values, np.ma.MaskedArray) else np.asarray(values)
    if array.dtype.kind == "M":
        array = np.datetime_as_string(array)
    elif array.dtype.kind == "m":
        array, unit = array / np.timedelta64(1, "s"), "s"
    if array.dtype.kind in "UOT" and not unit and all(isinstance(text, str) for text in array.flat):
        texts = array.ravel().tolist()
        return {"type": "texts", "shape": array.shape, "values": texts} if array.ndim else texts[0]
    if array.dtype.kind not in "biuf":
        raise TypeError(f"a script cannot take values of type {array.dtype}; convert them, as with .astype(float)")
    if array.ndim == 0:
        return {"type": "number", "value": repr(float(array)), "unit": unit} if unit else encode(array.item(), arrays)
    if array.dtype.kind == "f" and array.itemsize not in (4, 8):
        array = array.astype(float)
    arrays.append(np.ascontiguousarray(array))
    return {"type": "array", "index": len(arrays) - 1, "unit": unit, "grid": grid}
