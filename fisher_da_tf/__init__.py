"""Unsupervised domain adaptation in Keras 3 and TensorFlow.

`__init__.pyi` lists the public names. They load on first use, so that the command line answers
`--help` without TensorFlow.
"""

import importlib

import lazy_loader
import wrapt

__version__ = "0.3.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


@wrapt.when_imported("keras")
def _register_with_keras(_: object) -> None:
    """Lets `keras.saving.load_model` find our classes, whichever package is imported first."""
    for module in ("columns", "model", "pooling", "table_encoder", "views"):
        importlib.import_module(f"{__name__}.core.{module}")
