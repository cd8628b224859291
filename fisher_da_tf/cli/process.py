"""Setting up the process before TensorFlow runs in it."""

import atexit
import contextlib
import ctypes
import gc
import logging
import os
import platform
from collections.abc import Iterator

from fisher_da_tf import quiet
from fisher_da_tf.cli import console

# Parameters of glibc's `mallopt`, from malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4


def start_tensorflow(gpus: bool = True) -> None:
    """Imports TensorFlow without its start-up notices, and sends our warnings to the console.

    Args:
        gpus: Whether TensorFlow may use GPUs. It takes their memory only as it needs it.
    """
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    if not gpus:
        os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
    os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    choose_kernels()
    keep_freed_memory()

    with _without_garbage_collection():
        quiet.import_tensorflow()

    logger = logging.getLogger("fisher_da_tf")
    logger.handlers = [console.WarningHandler()]
    logger.propagate = False
    logger.setLevel(logging.WARNING)


def choose_kernels() -> None:
    """Turns oneDNN on for all x86 CPUs. TensorFlow does so only for those with AVX-512."""
    if platform.machine().lower() in ("x86_64", "amd64"):
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")


def keep_freed_memory() -> None:
    """Tells glibc to reuse large blocks of memory.

    By default it returns them to the kernel, which zeroes them again at every training step.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


@contextlib.contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Pauses the garbage collector, and keeps it from ever scanning the objects made meanwhile.

    Importing TensorFlow makes about a million objects that live until the exit.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(10_000)
        gc.enable()
        atexit.register(gc.freeze)
