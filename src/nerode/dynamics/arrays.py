"""Arrays inside results: their type, and how they are kept beside the JSON."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import GetPydanticSchema
from pydantic_core import core_schema
from torch import Tensor

from nerode.core import as_floats

Array = Annotated[
    NDArray[Any], GetPydanticSchema(lambda *_: core_schema.is_instance_schema(np.ndarray))
]


def array(values: Tensor) -> Array:
    """Returns a float32 copy of a tensor."""
    return as_floats(values).copy()


def distances(outputs: Array, others: Array) -> Array:
    """Returns how far apart each output is, with zero for a class that either rules out."""
    scored = ~(np.isneginf(outputs) | np.isneginf(others))
    return np.abs(np.subtract(outputs, others, out=np.zeros_like(outputs), where=scored))


def without_arrays(value: Any, arrays: dict[str, Array], name: str = "") -> Any:
    """Moves each array of a dumped result into `arrays` and leaves `{"array": name}`."""
    if isinstance(value, np.ndarray):
        if np.iscomplexobj(value):
            arrays[name] = np.stack([value.real, value.imag], -1).astype(np.float32, order="C")
            return {"array": name, "complex": True}
        arrays[name] = np.ascontiguousarray(value)
        return {"array": name}
    lead = f"{name}." if name else ""
    if isinstance(value, dict):
        return {key: without_arrays(item, arrays, f"{lead}{key}") for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [without_arrays(item, arrays, f"{lead}{at}") for at, item in enumerate(value)]
    return value


def with_arrays(value: Any, arrays: dict[str, Array]) -> Any:
    """Undoes `without_arrays`."""
    if isinstance(value, list):
        return [with_arrays(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    if isinstance(name := value.get("array"), str) and name in arrays:
        found = arrays[name]
        return found.view(np.complex64)[..., 0] if value.get("complex") else found
    return {key: with_arrays(item, arrays) for key, item in value.items()}
