"""Downloads a Hugging Face model to a local folder, with no request if the cache holds its files.

A handle is `hf://owner/name`, or `hf://owner/name@revision` with a commit hash, a tag or a branch.
KerasHub takes no revision, and given a handle it asks the Hub about every file, cached or not.
Given a folder, it asks nothing.
"""

import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import huggingface_hub
import keras
from huggingface_hub import errors

_PREFIX = "hf://"
_CONFIG = "config.json"


class _Layout(NamedTuple):
    """The files that a library stores a model in. Large weights come in shards, with an index."""

    weights: str
    shard_index: str
    converter: str


_KERAS = _Layout("model.weights.h5", "model.weights.json", "image_converter.json")
_TRANSFORMERS = _Layout(
    "model.safetensors", "model.safetensors.index.json", "preprocessor_config.json"
)
_TIMM = _TRANSFORMERS._replace(converter=_CONFIG)

# From a file's name to its path, or to `None` if the repository lacks it.
_Fetch = Callable[[str], Path | None]


def local_preset(handle: str, *, with_converter: bool = False) -> str:
    """Returns what KerasHub should load: a folder for an `hf://` handle, and any other as it is.

    Args:
        handle: A KerasHub preset's name, a handle or a folder.
        with_converter: Whether the image converter is wanted, besides the network.

    Raises:
        ConnectionError: If a file that is not cached cannot be downloaded.
    """
    if not handle.startswith(_PREFIX):
        return handle
    return str(_snapshot(handle, with_weights=True, with_converter=with_converter))


def read_config(handle: str) -> dict[str, Any] | None:
    """Returns the `config.json` of an `hf://` handle or a folder, and downloads nothing else.

    Raises:
        ConnectionError: If it is not cached and cannot be downloaded.
    """
    folder = Path(handle)
    if handle.startswith(_PREFIX):
        folder = _snapshot(handle, with_weights=False, with_converter=False)
    if not (folder / _CONFIG).is_file():
        return None
    return json.loads((folder / _CONFIG).read_text("utf-8"))


def _snapshot(handle: str, with_weights: bool, with_converter: bool) -> Path:
    """Returns the cache's folder for one commit, with the config and the wanted files in it."""
    repository, has_revision, revision = handle.removeprefix(_PREFIX).partition("@")
    if has_revision and not revision:
        raise ValueError("A commit hash, a tag or a branch must follow the @.")

    def fetch_all(source: Callable[[str, str, str], Path | None]) -> Path:
        config = source(repository, revision or "main", _CONFIG)
        if config is None:
            raise ConnectionError(f"{repository} holds no model.")
        # The folder is named after its commit. A branch could move on between two files.
        fetch = functools.partial(source, repository, config.parent.name)
        layout = _layout(config)
        if with_weights:
            _fetch_weights(fetch, layout)
        if with_converter:
            fetch(layout.converter)
        return config.parent

    try:
        return fetch_all(_from_cache)
    except ConnectionError:
        return fetch_all(_download)


def _layout(config: Path) -> _Layout:
    keys = json.loads(config.read_text("utf-8"))
    if "registered_name" in keys:
        return _KERAS
    if "model_type" in keys:
        return _TRANSFORMERS
    return _TIMM


def _fetch_weights(fetch: _Fetch, layout: _Layout) -> None:
    """Fetches the one file of weights, or else all shards. The loader reports having neither."""
    failure = None
    try:
        if fetch(layout.weights):
            return
    except ConnectionError as error:  # A cache or a mirror may not know that the file is absent.
        failure = error
    index = fetch(layout.shard_index)
    if index:
        weight_map = json.loads(index.read_text("utf-8"))["weight_map"]
        for shard in sorted(set(keras.tree.flatten(weight_map))):
            fetch(shard)
    elif failure:
        raise failure


def _from_cache(repository: str, revision: str, name: str) -> Path | None:
    found = huggingface_hub.try_to_load_from_cache(repository, name, revision=revision)
    if found is None:
        raise ConnectionError(f"{name} is not cached.")
    return Path(found) if isinstance(found, str) else None  # The cache also records absence.


def _download(repository: str, revision: str, name: str) -> Path | None:
    try:
        return Path(huggingface_hub.hf_hub_download(repository, name, revision=revision))
    except errors.RemoteEntryNotFoundError:
        return None
    except errors.RevisionNotFoundError as error:
        raise ValueError(f"{repository} has no revision {revision}.") from error
    except errors.HFValidationError:
        raise
    except Exception as error:  # Its HTTP client's errors have no base in common with its own.
        raise ConnectionError(str(error)) from error
