"""A Hugging Face preset as a local folder, without a request if the cache holds its files.

Given an `hf://` handle, KerasHub asks the Hub about every file, cached or not, and about files that
the repository lacks. Given a folder, it asks nothing.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import huggingface_hub
import keras
from huggingface_hub import errors

_PREFIX = "hf://"


class _Format(NamedTuple):
    """The files that a library stores a model in. Large weights come in shards."""

    weights: str
    shard_list: str
    converter: str


_KERAS = _Format("model.weights.h5", "model.weights.json", "image_converter.json")
_TRANSFORMERS = _Format(
    "model.safetensors", "model.safetensors.index.json", "preprocessor_config.json"
)
_TIMM = _TRANSFORMERS._replace(converter="config.json")

# From a file's name to its path, or to `None` if the repository lacks it.
_Fetch = Callable[[str], Path | None]


def local_preset(handle: str, *, with_converter: bool = False) -> str:
    """Returns what KerasHub should load: a folder for an `hf://` handle, and any other as it is.

    Args:
        handle: A preset's name, handle or folder.
        with_converter: Whether the image converter is wanted, besides the network.

    Raises:
        ConnectionError: If a file that is not cached cannot be downloaded.
    """
    if not handle.startswith(_PREFIX):
        return handle

    def collect(config: Path, fetch: _Fetch) -> None:
        format = _format(config)
        _fetch_weights(fetch, format)
        if with_converter:
            fetch(format.converter)

    return str(_folder(handle, collect))


def read_config(handle: str) -> dict[str, Any] | None:
    """Returns the `config.json` of an `hf://` handle or a folder, and downloads nothing else.

    Raises:
        ConnectionError: If it is not cached and cannot be downloaded.
    """
    folder = _folder(handle, lambda *_: None) if handle.startswith(_PREFIX) else Path(handle)
    config = folder / "config.json"
    return json.loads(config.read_text("utf-8")) if config.is_file() else None


def _folder(handle: str, collect: Callable[[Path, _Fetch], None]) -> Path:
    """Returns the folder that holds a repository's config, and what `collect` fetches given it."""
    repository = handle.removeprefix(_PREFIX)

    def fill(fetch: _Fetch) -> Path:
        if not (config := fetch("config.json")):
            raise ConnectionError(f"{repository} holds no model.")
        collect(config, fetch)
        return config.parent

    try:
        return fill(lambda name: _cached(repository, name))
    except ConnectionError:
        # From the start, as the repository may have moved on from the cached files.
        return fill(lambda name: _download(repository, name))


def _format(config: Path) -> _Format:
    keys = json.loads(config.read_text("utf-8"))
    return _KERAS if "registered_name" in keys else _TRANSFORMERS if "model_type" in keys else _TIMM


def _fetch_weights(fetch: _Fetch, format: _Format) -> None:
    """Fetches the one file of weights, or else all shards. KerasHub tells if there is neither."""
    failure = None
    try:
        if fetch(format.weights):
            return
    except ConnectionError as error:  # A cache or a mirror may not know that the file is absent.
        failure = error
    if index := fetch(format.shard_list):
        shards = keras.tree.flatten(json.loads(index.read_text("utf-8"))["weight_map"])
        for shard in sorted(set(shards)):
            fetch(shard)
    elif failure:
        raise failure


def _cached(repository: str, name: str) -> Path | None:
    found = huggingface_hub.try_to_load_from_cache(repository, name)
    if found is None:
        raise ConnectionError(f"{name} is not cached.")
    return Path(found) if isinstance(found, str) else None  # The cache also records absence.


def _download(repository: str, name: str) -> Path | None:
    try:
        return Path(huggingface_hub.hf_hub_download(repository, name))
    except errors.RemoteEntryNotFoundError:
        return None
    except errors.HFValidationError:
        raise
    except Exception as error:  # Its HTTP client's errors have no base in common with its own.
        raise ConnectionError(str(error)) from error
