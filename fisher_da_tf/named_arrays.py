"""Arrays under names such as `weights/head/bias`, which is how our `.npz` files hold them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

Arrays: TypeAlias = Mapping[str, np.ndarray]


class Layout(NamedTuple):
    """The names of a model's `variables`, `weights` and `trainable_variables`, in Keras's order."""

    variables: Sequence[str]
    weights: Sequence[str]
    trainable: Sequence[str]


def group(arrays: Arrays, name: str) -> dict[str, np.ndarray]:
    """Returns the arrays stored as `name/...`, in order."""
    prefix = f"{name}/"
    return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}


def grouped(name: str, values: Mapping[str, object]) -> dict[str, np.ndarray]:
    """Undoes `group`."""
    return {f"{name}/{key}": np.asarray(value) for key, value in values.items()}
