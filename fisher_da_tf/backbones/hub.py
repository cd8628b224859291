"""Downloads a Hugging Face model to a local folder, with no request if the cache holds its files.

A handle is `hf://owner/name`, or `hf://owner/name@revision` with a commit hash, a tag or a branch.
KerasHub takes no revision, and given a handle it asks the Hub about every file, cached or not.
Given a folder, it asks nothing.
"""

import contextlib
import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import huggingface_hub
import keras
from huggingface_hub import errors

from fisher_da_tf.backbones import excerpts, ranges, tensors
from fisher_da_tf.backbones.tensors import Tensors

_PREFIX = "hf://"
_CONFIG = "config.json"
_CONVERTER = "image_converter.json"


class _Layout(NamedTuple):
    """The files that a library stores a model in. Large weights come in shards, with an index."""

    weights: str
    shard_index: str


_KERAS = _Layout("model.weights.h5", "model.weights.json")
_SAFETENSORS = _Layout(tensors.FILE, tensors.INDEX)

# From a file's name to its path, or to `None` if the repository lacks it.
_Fetch = Callable[[str], Path | None]


def local_preset(handle: str, *, with_converter: bool = False) -> str:
    """Returns what KerasHub should load: a folder for an `hf://` handle, and any other as it is.

    Args:
        handle: A KerasHub preset's name, a handle or a folder.
        with_converter: Whether KerasHub's image converter is wanted, besides the network.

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
    path = local_file(handle, _CONFIG)
    return json.loads(path.read_text("utf-8")) if path else None


def local_file(handle: str, name: str) -> Path | None:
    """Returns one file of an `hf://` handle or a folder, or `None` if the model has no such file.

    Raises:
        ConnectionError: If it is not cached and cannot be downloaded.
    """
    if not handle.startswith(_PREFIX):
        path = Path(handle) / name
        return path if path.is_file() else None
    repository, _ = _parse(handle)
    commit = _snapshot(handle).name
    try:
        return _from_cache(repository, commit, name)
    except ConnectionError:
        return _download(repository, commit, name)


def load_tensors(handle: str, prefix: str = "") -> Tensors:
    """Returns the tensors whose names start with `prefix`, and downloads no others if it can.

    The weights come whole if they are in shards, or if the server sends no ranges.

    Args:
        handle: An `hf://` handle or a folder, with weights in safetensors.
        prefix: Such as `text_model.`. Names are looked up without it.

    Raises:
        ConnectionError: If they are not cached and cannot be downloaded.
    """
    if prefix and handle.startswith(_PREFIX):
        snapshot = _snapshot(handle)
        if not any((snapshot / name).is_file() for name in (tensors.FILE, tensors.INDEX)):
            with contextlib.suppress(ranges.NoRangesError):
                return _excerpt(handle, snapshot, prefix)
    return Tensors(tensors.in_folder(Path(local_preset(handle))), prefix)


def _excerpt(handle: str, snapshot: Path, prefix: str) -> Tensors:
    """Returns some tensors of a file that stays on the Hub."""
    repository, _ = _parse(handle)
    commit = snapshot.name
    url = huggingface_hub.hf_hub_url(repository, tensors.FILE, revision=commit)
    # In the model's own folder, it moves with the cache, and goes when the model is deleted.
    file = excerpts.RemoteFile(url, snapshot.parents[1] / "excerpts" / commit, repository)
    names = [name for name in file.entries if name.startswith(prefix)]
    return Tensors(dict.fromkeys(names, file.tensors(names)), prefix)


def _parse(handle: str) -> tuple[str, str]:
    """Returns a handle's repository and revision."""
    repository, has_revision, revision = handle.removeprefix(_PREFIX).partition("@")
    if has_revision and not revision:
        raise ValueError("A commit hash, a tag or a branch must follow the @.")
    return repository, revision or "main"


def _snapshot(handle: str, with_weights: bool = False, with_converter: bool = False) -> Path:
    """Returns the cache's folder for one commit, with the config and the wanted files in it."""
    repository, revision = _parse(handle)

    def fetch_all(source: Callable[[str, str, str], Path | None]) -> Path:
        config = source(repository, revision, _CONFIG)
        if config is None:
            raise ConnectionError(f"{repository} holds no model.")
        # The folder is named after its commit. A branch could move on between two files.
        fetch = functools.partial(source, repository, config.parent.name)
        if with_weights:
            _fetch_weights(fetch, _layout(config))
        if with_converter:
            fetch(_CONVERTER)
        return config.parent

    try:
        return fetch_all(_from_cache)
    except ConnectionError:
        return fetch_all(_download)


def _layout(config: Path) -> _Layout:
    keys = json.loads(config.read_text("utf-8"))
    return _KERAS if "registered_name" in keys else _SAFETENSORS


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
    except errors.LocalEntryNotFoundError as error:  # Its cause says why, such as offline mode.
        raise ConnectionError(str(error.__cause__ or error)) from error
    except errors.HFValidationError:
        raise
    except Exception as error:  # Its HTTP client's errors have no base in common with its own.
        raise ConnectionError(str(error)) from error
