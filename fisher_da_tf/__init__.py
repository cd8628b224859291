"""Unsupervised domain adaptation in Keras 3 and TensorFlow.

Names load on first use, so that the command line answers `--help` without TensorFlow.
"""

import importlib
from typing import Any

import wrapt

__version__ = "0.1.0"

_HOMES = {
    "core.batch": ["Batch"],
    "core.criteria": [
        *("TransferCriterion", "Adversarial", "CDAN", "CORAL", "DAN", "JAN", "MADA", "MCC", "MMD")
    ],
    "core.layers": ["FisherCenters", "GradientReversal"],
    "core.losses": [
        *("within_scatter", "between_scatter", "trace_ratio", "trace_difference", "entropy"),
        *("mmd", "joint_mmd", "coral", "class_confusion"),
    ],
    "core.model": ["FisherDA"],
    "core.optimizer": ["InversePowerDecay", "PaperSGD"],
    "examples": ["Examples"],
    "data.pairing": ["pair_domains"],
    "errors": ["UserError"],
    "serving.classifier": ["Classifier", "Predictions"],
    "serving.saved_model": ["export_saved_model"],
    "adaptation.committee.teacher": ["Committee"],
    "adaptation.discriminant": ["Discriminant"],
    "adaptation.guided.teacher": ["Guided"],
    "adaptation.teacher": ["Lesson", "Teacher"],
    "commands.loading": ["load"],
    "commands.label": ["label"],
    "commands.train": ["train"],
}
__all__ = sorted(name for names in _HOMES.values() for name in names)


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


@wrapt.when_imported("keras")
def _register_with_keras(_: object) -> None:
    """Lets `keras.saving.load_model` find our classes, whichever package is imported first."""
    for module in ("columns", "model", "pooling", "views"):
        importlib.import_module(f"{__name__}.core.{module}")
