"""Keeping TensorFlow's own notices from a user's console."""

import contextlib
import importlib
import io
import logging
import os
import sys
from collections.abc import Iterator
from pathlib import Path

_STDERR = 2  # The file descriptor.


@contextlib.contextmanager
def without_native_notices() -> Iterator[None]:
    """Hides what C++ libraries write to standard error. Python's own messages still show."""
    sys.stderr.flush()
    with contextlib.ExitStack() as stack:
        original = os.fdopen(os.dup(_STDERR), "w", buffering=1, errors="backslashreplace")
        stack.enter_context(original)
        if sys.stderr is sys.__stderr__:
            stack.enter_context(contextlib.redirect_stderr(original))
        stack.callback(os.dup2, original.fileno(), _STDERR)
        null_device = stack.enter_context(Path(os.devnull).open("wb"))
        os.dup2(null_device.fileno(), _STDERR)
        yield


def import_tensorflow() -> None:
    """Imports it without its start-up notices, unless the user has set their level."""
    if "TF_CPP_MIN_LOG_LEVEL" in os.environ:
        importlib.import_module("tensorflow")
        return
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    # A library may keep the `sys.stderr` that it sees on import, so it must see the real one.
    with without_native_notices(), contextlib.redirect_stderr(sys.__stderr__):
        importlib.import_module("tensorflow")
    logging.getLogger("tensorflow").setLevel(logging.ERROR)


@contextlib.contextmanager
def silence() -> Iterator[None]:
    """Hides all output for a while: ours, progress bars, and that of TensorFlow's libraries."""
    import_tensorflow()
    with contextlib.ExitStack() as stack:
        stack.enter_context(without_native_notices())
        stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
        for logger in map(logging.getLogger, ("fisher_da_tf", "tensorflow", "absl")):
            stack.callback(setattr, logger, "handlers", logger.handlers)
            stack.callback(setattr, logger, "propagate", logger.propagate)
            logger.handlers = [logging.NullHandler()]
            logger.propagate = False
        yield
