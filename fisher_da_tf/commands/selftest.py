"""Trying training, resuming and export on the user's own devices, with made-up pictures."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fisher_da_tf.commands.export import export
from fisher_da_tf.commands.loading import load
from fisher_da_tf.commands.train import train

_CLASSES = 3
_EXAMPLES = 120
_SIDE = 24
_STEPS = 40
_LEAST_ACCURACY = 0.9
_MOST_DRIFT = 0.05  # In any probability. A GPU's kernels may round differently from run to run.


class Check(NamedTuple):
    """One thing that was tried, whether it worked, and what was seen."""

    name: str
    passed: bool
    seen: str


def selftest(**devices: object) -> Iterator[Check]:
    """Yields each check as it ends. `devices` are the settings of `train` that choose them."""
    with tempfile.TemporaryDirectory(prefix="fisher-da-") as scratch:
        source, target, whole, resumed = (
            Path(scratch, name) for name in ("s.npz", "t.npz", "a", "b")
        )
        np.savez(source, allow_pickle=False, **_stripes(tint=0))
        np.savez(target, allow_pickle=False, **_stripes(tint=40))
        settings: dict[str, Any] = {
            **{"source": source, "target": target, "cache_dir": Path(scratch, "cache")},
            **{"backbone": "small_cnn", "checkpoint_every": _STEPS // 2, "validator": "last"},
            **{"batch_size": 48, "bottleneck": 32, **devices},
        }
        results = train("fast", **settings, steps=_STEPS, workdir=whole)
        accuracy = results["target_accuracy"]
        replicas = results["replicas"]
        devices_used = f"{replicas} replica{'s' * (replicas > 1)} in {results['precision']}"
        seen = f"{accuracy:.0%} right, on {devices_used}"
        yield Check("Training", accuracy >= _LEAST_ACCURACY, seen)

        train("fast", **settings, steps=_STEPS // 2, workdir=resumed)
        step = train("fast", **settings, steps=_STEPS, workdir=resumed)["resumed_from_step"]
        first, second = (load(run).predict(target).probabilities for run in (whole, resumed))
        drift = np.abs(first - second).max()
        seen = f"from step {step}, to within {drift:.1g} of the unbroken run"
        yield Check("Resuming", step == _STEPS // 2 and drift <= _MOST_DRIFT, seen)

        exported = export(str(whole))
        seen = f"the run's answer for {exported.agreement:.0%} of {exported.compared} examples"
        yield Check("Export", exported.agreement == 1, seen)


def _stripes(tint: int) -> dict[str, np.ndarray]:
    """Returns noisy images that are striped across, striped down, or checked."""
    labels = np.arange(_EXAMPLES) % _CLASSES
    rng = np.random.default_rng(tint)
    rows, columns = np.indices((_SIDE, _SIDE)) // 3 % 2
    patterns = np.stack([rows, columns, rows ^ columns])[labels, ..., None]
    pixels = 50 + 120 * patterns + rng.normal([tint, 0, 0], 20, (*patterns.shape[:3], 3))
    return {"x": pixels.clip(0, 255).astype("uint8"), "y": labels}
