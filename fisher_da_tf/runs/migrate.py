"""Turning what an earlier release stored into today's format, as it is read.

No other file knows an old format. A stored model needs no migration: it predicts and exports as it
did. A resumed run keeps its weights and its settings, and goes on by today's method.

| Format | Differs from the next one in |
| --- | --- |
| 1 | checkpoints that hold variables by position, fewer settings, and no `summary.npz` |
| 2 | the settings in `REMOVED_SETTINGS`, a table's numbers alone, and fewer keys in `run.json` |
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fisher_da_tf.errors import UserError
from fisher_da_tf.named_arrays import Arrays, Layout, group, grouped

FORMAT_VERSION = 3  # Of run folders, their checkpoints, and the config files that we write.

REMOVED_SETTINGS = {
    "teacher": "Leave it out. For the discriminant, use --teacher_class=fisher_da_tf:Discriminant.",
    "calibrate": "Leave it out: confidences are always calibrated.",
    "screen_columns": "Leave it out: mlp always drops ids and constant columns, and fills gaps.",
    "squash_columns": "Leave it out: mlp always limits outlying values.",
    "reduce_jpegs": "Leave it out: a large JPEG is always decoded at a smaller size.",
}

# What format 1 did, where it had no setting to say so.
_IMPLIED_BY_FORMAT_1 = {
    "unknown": "",
    "refine": "none",
    "student": "",
    "last_blocks": "2",
    "max_gradient_norm": "",
    "balance_source": "0.0",
    "screen_columns": "false",
}
_LOSS_SCALING_VARIABLES = ("step", "rate", "good_steps", "loss_scale")  # Of float16.


def migrate_config(values: Mapping[str, object], origin: str) -> dict[str, object]:
    """Returns a config's settings, without those that its `format_version` had and ours lacks."""
    settings = dict(values)
    version = str(settings.pop("format_version", FORMAT_VERSION))
    if version == str(FORMAT_VERSION):
        return settings
    if version not in map(str, range(1, FORMAT_VERSION)):
        raise UserError(
            f"{origin} has format_version: {version}, and this release reads 1 to "
            f"{FORMAT_VERSION}. Upgrade fisher-da-tf, or remove that."
        )
    return _without_removed(settings)


def migrate_marker(marker: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the content of a `run.json` as today's format has it."""
    if marker["format_version"] == FORMAT_VERSION:
        return dict(marker)
    stored = _IMPLIED_BY_FORMAT_1 | marker.get("settings", {})
    settings = _without_removed(stored)
    # We cannot tell which settings were left at their defaults, so any of them may be left out.
    defaults = dict(settings)
    for name in ("model_class", "criterion", "teacher_class", "precision"):
        defaults.pop(name, None)
    for name in ("backbone", "student"):
        if defaults.get(name, "").startswith("a file with"):
            del defaults[name]
    return {
        **marker,
        "settings": settings,
        "defaults": defaults,
        "backbones": {},
        # The first layer's weights are for the columns that it was given.
        "preparation": "numbers" if stored["screen_columns"] == "true" else "none",
    }


def migrate_checkpoint(arrays: Arrays, layout: Layout) -> dict[str, np.ndarray]:
    """Returns a checkpoint as today's format has it, for a model of the given `layout`."""
    version = int(arrays.get("format_version", 1))
    if version == 1:
        return _named(arrays, layout)
    if version == 2:
        return _renumbered(arrays, layout)
    return dict(arrays)


def _without_removed(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in REMOVED_SETTINGS}


def _named(arrays: Arrays, layout: Layout) -> dict[str, np.ndarray]:
    """Names the variables of format 1. If they are not this model's, no weights are returned.

    They come in this order: the model's, the loss scaling's if there was any, the step count, and
    a velocity for each trainable weight.
    """
    values = list(group(arrays, "variables").values())
    optimizer_names = ["iterations", *(f"velocity/{name}" for name in layout.trainable)]
    model_values = values[: len(layout.variables)]
    optimizer_values = values[len(layout.variables) :]
    if len(optimizer_values) > len(optimizer_names):
        optimizer_names = [*_LOSS_SCALING_VARIABLES, *optimizer_names]
    if len(optimizer_values) != len(optimizer_names):
        return {}
    best_values = group(arrays, "best_weights").values()

    replaced = ("variables/", "best_weights/", "pseudo_labels")
    migrated = {key: value for key, value in arrays.items() if not key.startswith(replaced)}
    migrated |= grouped("weights", dict(zip(layout.variables, model_values, strict=True)))
    migrated |= grouped("optimizer", dict(zip(optimizer_names, optimizer_values, strict=True)))
    migrated |= grouped("best_weights", dict(zip(layout.weights, best_values, strict=False)))
    if np.any(arrays.get("pseudo_labels", False)):
        migrated["taught_shares"] = arrays["pseudo_labels"].mean(axis=0)
    return migrated


def _renumbered(arrays: Arrays, layout: Layout) -> dict[str, np.ndarray]:
    """Moves the layers of an mlp one place on, if it lacked the one that limits outlying values."""
    if "weights/backbone/1/kernel" not in arrays or "backbone/1/kernel" in layout.variables:
        return dict(arrays)
    return {
        key.replace("backbone/2/", "backbone/3/").replace("backbone/1/", "backbone/2/"): value
        for key, value in arrays.items()
    }
