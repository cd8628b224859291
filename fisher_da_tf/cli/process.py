"""Setting up the process before TensorFlow runs in it."""

import atexit
import contextlib
import ctypes
import gc
import importlib
import logging
import os
import platform
import sys
from collections.abc import Iterator
from pathlib import Path

from fisher_da_tf.cli import console

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def start_tensorflow(gpus: bool = True) -> None:
    """Imports TensorFlow without its start-up notices, and sends our warnings to the console.

    It takes a GPU's memory only as it needs it, and without `gpus` none at all.
    """
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    if not gpus:
        os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
    os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    choose_kernels()
    keep_freed_memory()
    if "TF_CPP_MIN_LOG_LEVEL" not in os.environ:
        os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
        # A library may keep the stream that it finds, so Python's stays as it is.
        with _uncollected(), without_native_notices(), contextlib.redirect_stderr(sys.__stderr__):
            importlib.import_module("tensorflow")
        logging.getLogger("tensorflow").setLevel(logging.ERROR)
    logger = logging.getLogger("fisher_da_tf")
    logger.handlers, logger.propagate = [console.Warnings()], False
    logger.setLevel(logging.WARNING)


@contextlib.contextmanager
def _uncollected() -> Iterator[None]:
    """Spares the garbage collector the million objects of the libraries, now and until the exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(10_000)
        gc.enable()
        atexit.register(gc.freeze)


def choose_kernels() -> None:
    """Turns oneDNN on for all x86 CPUs. TensorFlow does so only for those with AVX-512."""
    if platform.machine().lower() in ("x86_64", "amd64"):
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")


def keep_freed_memory() -> None:
    """Tells glibc to reuse large blocks, where it would have the kernel zero them at each step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


@contextlib.contextmanager
def without_native_notices() -> Iterator[None]:
    """Hides what C++ writes whatever the log level. Python's own messages still show."""
    sys.stderr.flush()
    with contextlib.ExitStack() as stack:
        real = stack.enter_context(os.fdopen(os.dup(2), "w", 1, errors="backslashreplace"))
        if sys.stderr is sys.__stderr__:
            stack.enter_context(contextlib.redirect_stderr(real))
        stack.callback(os.dup2, real.fileno(), 2)
        os.dup2(stack.enter_context(Path(os.devnull).open("wb")).fileno(), 2)
        yield
