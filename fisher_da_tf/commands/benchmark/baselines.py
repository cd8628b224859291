"""What other tools make of the same vectors: two source-only classifiers, and skada's methods."""

import importlib.util
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from fisher_da_tf.examples import Examples

HAS_SKADA = importlib.util.find_spec("skada") is not None
_STEPS = 300
_SUBSPACE = 32
_RIDGE = 0.1  # At skada's default, fewer rows than columns give NaN.


def baseline_classes(
    source: Examples, target: np.ndarray, is_table: bool
) -> Iterator[tuple[str, np.ndarray]]:
    """Yields each baseline's name, and its classes [N] for the target's vectors [N, D]."""
    x = np.concatenate([source.arrays, target]).astype("float64")
    if not is_table:
        x = normalize(x) * x.shape[1] ** 0.5  # So that a column has about a table's scale.
    is_source = np.arange(len(x)) < len(source)
    y = np.append(source.labels, np.full(len(target), -1))
    source_only = {
        "Logistic regression": LogisticRegression(max_iter=_STEPS),
        "Extra trees": ExtraTreesClassifier(random_state=0),
    }
    with warnings.catch_warnings(action="ignore"):
        for name, model in source_only.items():
            yield name, model.fit(x[is_source], source.labels).predict(x[~is_source])
        for name, model in _skada_methods(min(*source.arrays.shape, len(target))).items():
            model.fit(x, y, sample_domain=np.where(is_source, 1, -1))
            yield f"skada's {name}", model.predict(x[~is_source])


def _skada_methods(rank: int) -> dict[str, Any]:
    """Returns those that led SKADA-Bench (Lalou et al., 2025), if skada is installed."""
    if not HAS_SKADA:
        return {}
    import skada

    adapters = {
        "CORAL": skada.CORALAdapter(),
        "linear OT": skada.LinearOTMappingAdapter(reg=_RIDGE),
        "subspace alignment": skada.SubspaceAlignmentAdapter(min(rank, _SUBSPACE), random_state=0),
    }
    return {
        name: skada.make_da_pipeline(adapter, LogisticRegression(max_iter=_STEPS))
        for name, adapter in adapters.items()
    }
