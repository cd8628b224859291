"""Choosing the devices and the precision."""

import contextlib
import functools
import math
import os
from collections.abc import Iterator

import tensorflow as tf

from fisher_da_tf.core import workarounds
from fisher_da_tf.errors import UserError


def get_strategy(kind: str = "auto", cpu_replicas: int = 1) -> tf.distribute.Strategy:
    """Sets the devices up, which must come before any other use of TensorFlow.

    Args:
        kind: `"auto"`, `"mirrored"` or `"multi_worker"`.
        cpu_replicas: How many logical devices to split the CPU into.
    """
    gpus = tf.config.get_visible_devices("GPU")
    try:
        for gpu in gpus:
            tf.config.experimental.set_memory_growth(gpu, True)
        if cpu_replicas > 1:
            devices = [tf.config.LogicalDeviceConfiguration()] * cpu_replicas
            tf.config.set_logical_device_configuration(
                tf.config.get_visible_devices("CPU")[0], devices
            )
    except RuntimeError:
        pass  # TensorFlow is already running in this process, and its devices stand.
    if kind == "multi_worker":
        return _multi_worker()
    if cpu_replicas > 1:
        cpus = tf.config.list_logical_devices("CPU")[:cpu_replicas]
        if len(cpus) < cpu_replicas:
            raise UserError("--cpu_replicas only works before TensorFlow has run anything.")
        return mirrored(*(cpu.name for cpu in cpus))
    return mirrored() if kind == "mirrored" or len(gpus) > 1 else tf.distribute.get_strategy()


def get_single_process_strategy(kind: str, cpu_replicas: int) -> tf.distribute.Strategy:
    """Does what `get_strategy` does, for commands that cannot span machines."""
    if kind == "multi_worker":
        raise UserError("Only `train` supports --strategy=multi_worker. Use --strategy=auto.")
    return get_strategy(kind, cpu_replicas)


def check_batch_size(batch_size: int, strategy: tf.distribute.Strategy) -> None:
    """Refuses a batch that the replicas cannot share."""
    count = strategy.num_replicas_in_sync
    if batch_size % count:
        raise UserError(
            f"--batch_size={batch_size} cannot be shared evenly among {count} replicas. "
            f"Use --batch_size={math.ceil(batch_size / count) * count}."
        )


@functools.cache
def mirrored(*devices: str) -> tf.distribute.Strategy:
    """Returns the process's one strategy for `devices`, or for all GPUs.

    A second would number its collective ops from the start again, and collide with the first.
    """
    return tf.distribute.MirroredStrategy(devices or None)


@functools.cache
def _multi_worker() -> tf.distribute.Strategy:
    if not os.environ.get("TF_CONFIG"):
        raise UserError("--strategy=multi_worker needs the cluster in the variable TF_CONFIG.")
    try:
        return tf.distribute.MultiWorkerMirroredStrategy()
    except (ValueError, KeyError, AttributeError) as error:
        raise UserError(f"TF_CONFIG does not describe a cluster and a task: {error}") from error


def worker_place(strategy: tf.distribute.Strategy) -> tuple[int, int]:
    """Returns this process's number, which is 0 for the chief, and the number of processes."""
    resolver = strategy.cluster_resolver
    if resolver is None:
        return 0, 1
    jobs = resolver.cluster_spec().as_dict()
    chiefs = len(jobs.get("chief", ()))
    index = resolver.task_id + (chiefs if resolver.task_type == "worker" else 0)
    return index, chiefs + len(jobs.get("worker", ()))


def wait_for_workers(strategy: tf.distribute.Strategy) -> None:
    """Returns once every process has got here."""
    if worker_place(strategy)[1] > 1:
        count = tf.function(lambda: strategy.reduce("SUM", strategy.run(tf.ones, ((),)), None))
        count().numpy()


@contextlib.contextmanager
def explaining_failures(strategy: tf.distribute.Strategy) -> Iterator[None]:
    """Turns a full disk or device, or the loss of another process, into a message."""
    try:
        yield
    except tf.errors.ResourceExhaustedError as error:
        if "No space left" in error.message or "quota" in error.message:
            raise UserError("The disk is full. Make room, and run the command again.") from error
        raise UserError("The device ran out of memory. Lower --batch_size.") from error
    except (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError) as error:
        if worker_place(strategy)[1] == 1:
            raise
        raise UserError(
            "Another worker has stopped or cannot be reached. Start all workers again with the "
            "same command, and the run goes on from its last checkpoint."
        ) from error


def resolve_precision(precision: str) -> str:
    """Turns `auto` into the fastest policy that the hardware has instructions for."""
    if precision != "auto":
        return precision
    gpus = tf.config.get_visible_devices("GPU")
    if gpus:
        details = map(tf.config.experimental.get_device_details, gpus)
        oldest = min(detail.get("compute_capability", (0, 0)) for detail in details)
        if oldest >= (7, 0):
            return "mixed_bfloat16" if oldest >= (8, 0) else "mixed_float16"
        return "float32"
    return "mixed_bfloat16" if {"avx512_bf16", "amx_bf16"} & workarounds.cpu_flags() else "float32"
