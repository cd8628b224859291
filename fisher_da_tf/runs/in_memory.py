"""Giving names to the domains that a program passes as objects, so that a config can hold them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fisher_da_tf.data.images.image_files import has_image_suffix
from fisher_da_tf.data.readers import memory
from fisher_da_tf.data.readers.reading import IN_MEMORY
from fisher_da_tf.errors import UserError


def with_named_domains(
    settings: Mapping[str, Any],
) -> tuple[dict[str, object], dict[str, object]]:
    """Returns the settings with a name in the place of each object, and the objects by name.

    The target's name is the file in the run's folder that it will be saved to. A source is never
    saved: users share a run as a stand-in for data that they may not share.
    """
    named = dict(settings)
    objects: dict[str, object] = {}
    if "source" in settings:
        names = []
        for index, source in enumerate(_domains(settings["source"])):
            name = source if _is_path(source) else f"{IN_MEMORY}source{index + 1 if index else ''}"
            names.append(name)
            if name is not source:
                objects[name] = source
        named["source"] = names

    targets = _domains(settings.get("target", ""))
    if len(targets) > 1:
        raise UserError("`target` takes one domain. Join its parts in one folder, list or table.")
    if targets and not _is_path(targets[0]):
        folder = Path(settings.get("workdir", "")).expanduser().absolute()
        name = str(folder / memory.file_name("target", targets[0]))
        named["target"] = name
        objects[name] = targets[0]
    return named, objects


def _domains(value: Any) -> list[Any]:
    """Tells a list of domains from one domain that is a list: of rows, of images, or a pair."""
    if not isinstance(value, list | tuple) or memory.is_pair(value):
        return [value]
    if len(value) > 1 and all(_is_path(x) and has_image_suffix(str(x)) for x in value):
        return [value]
    are_domains = all(_is_path(x) or memory.is_pair(x) or memory.is_table(x) for x in value)
    return list(value) if are_domains else [value]


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)
