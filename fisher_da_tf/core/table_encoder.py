"""The layer that turns a table's raw cells into a vector, in TensorFlow's stock ops."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from fisher_da_tf.core.layers import register
from fisher_da_tf.core.losses import Tensor

# The length in days of each cycle that a date can be placed on.
CYCLES = {"year": 365.2425, "week": 7.0, "day": 1.0}
_PARSED_DATE = r"[0-9]{1,4}( [0-9]{1,3}){5}"
_HASHES = 2**62  # So many that no two tokens share one.


@register
class TableEncoder(keras.layers.Layer):
    """Takes a dictionary of columns [N], as numbers or strings, and returns vectors [N, D].

    Args:
        encoding: The JSON that `docs/reference/outputs.md` describes as `encoding.json`.
    """

    def __init__(self, encoding: str, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.encoding = encoding
        self._columns = _Columns(json.loads(encoding)["features"])
        self.built = True

    @property
    def dtypes(self) -> dict[str, tf.DType]:
        """The columns that it takes: float32 for numbers, and strings for all others."""
        return {
            column["name"]: tf.float32 if column["type"] == "number" else tf.string
            for column in self._columns.described
        }

    def call(self, columns: Mapping[str, Tensor]) -> Tensor:
        return self.encode(columns)

    def encode(self, columns: Mapping[str, Any]) -> Tensor:
        """Does the same as a call, and leaves alone any columns that it does not take."""
        parts = []
        for column in self._columns.described:
            cells = tf.reshape(columns[column["name"]], [-1])
            if column["type"] == "number":
                parts.append(tf.cast(cells, tf.float32)[:, None])
                continue
            if cells.dtype != tf.string:
                cells = tf.strings.as_string(cells)
            if "vocabulary" in column:
                vocabulary = self._columns.vocabularies[column["name"]]
                parts.append(vocabulary.embed(tokens(cells, column["rewrites"])))
            else:
                parts.append(_date_features(days(cells, column["rewrites"]), column))
        return tf.concat(parts, axis=1)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"encoding": self.encoding}


def tokens(cells: Tensor, rewrites: Sequence[Sequence[str]]) -> tf.RaggedTensor:
    """Returns each cell's tokens: what spaces separate, once it is rewritten."""
    return tf.strings.split(rewritten(cells, rewrites))


def days(cells: Tensor, rewrites: Sequence[Sequence[str]]) -> Tensor:
    """Returns float64 [N]: the days since 1970, with their fractions, or NaN for no date."""
    texts = rewritten(cells, rewrites)
    is_date = tf.strings.regex_full_match(texts, _PARSED_DATE)
    numbers = tf.strings.split(tf.where(is_date, texts, "0 0 0 0 0 0")).flat_values
    numbers = tf.reshape(tf.strings.to_number(numbers, tf.float64), [-1, 6])
    year, month, day, hour, minute, is_pm = tf.unstack(numbers, axis=1)
    # Years are counted from March, so that a leap day comes last.
    year -= tf.cast(month < 3, tf.float64)
    leap_days = year // 4 - year // 100 + year // 400
    day_of_year = (153 * ((month + 9) % 12) + 2) // 5 + day
    whole_days = 365 * year + leap_days + day_of_year - 719_469
    fraction = (hour + 12 * is_pm + minute / 60) / 24
    return tf.where(is_date, whole_days + fraction, tf.constant(np.nan, tf.float64))


def rewritten(cells: Tensor, rewrites: Sequence[Sequence[str]]) -> Tensor:
    """Returns cells as the encoder reads them."""
    texts = tf.strings.lower(tf.strings.strip(cells), "utf-8")
    for pattern, replacement in rewrites:
        texts = tf.strings.regex_replace(texts, pattern, replacement)
    return texts


def _date_features(moments: Tensor, column: Mapping[str, Any]) -> Tensor:
    """Returns the time on a line, and its place on each cycle. All are 0 for a missing date."""
    features = [(moments - column["middle"]) * column["slope"]]
    for cycle in column["cycles"]:
        angle = 2 * math.pi * moments / CYCLES[cycle]
        features += [tf.sin(angle), tf.cos(angle)]
    stacked = tf.cast(tf.stack(features, axis=1), tf.float32)
    return tf.where(tf.math.is_nan(stacked), 0.0, stacked)


class _Vocabulary:
    """Looks tokens up by their hashes, as a lookup table would need a resource of its own."""

    def __init__(self, column: Mapping[str, Any]) -> None:
        with tf.init_scope():
            hashes = tf.strings.to_hash_bucket_fast(column["vocabulary"], _HASHES).numpy()
        order = np.argsort(hashes)
        self._hashes = np.append(hashes[order], _HASHES)  # A search may end past the last token.
        self._weights = np.array(column["weights"], "float32")[order]
        self._vectors = np.array(column["vectors"], "float32")[order]

    def embed(self, ragged: tf.RaggedTensor) -> Tensor:
        """Returns the sum of each row's distinct known tokens, at weights scaled to length 1."""
        hashes = tf.strings.to_hash_bucket_fast(ragged.flat_values, _HASHES)
        places = tf.searchsorted(self._hashes, hashes, out_type=tf.int64)
        is_known = tf.gather(self._hashes, places) == hashes
        size = len(self._hashes)
        pairs, _ = tf.unique(tf.boolean_mask(ragged.value_rowids() * size + places, is_known))
        rows = pairs // size
        weights = tf.gather(self._weights, pairs % size)[:, None]
        vectors = tf.gather(self._vectors, pairs % size)
        total = tf.math.unsorted_segment_sum(weights * vectors, rows, ragged.nrows())
        length = tf.math.unsorted_segment_sum(weights**2, rows, ragged.nrows()) ** 0.5
        return tf.math.divide_no_nan(total, length)


class _Columns:
    """Holds the parsed encoding. In a layer's attribute, Keras would track each of its lists."""

    def __init__(self, described: Sequence[Mapping[str, Any]]) -> None:
        self.described = described
        self.vocabularies = {
            column["name"]: _Vocabulary(column) for column in described if "vocabulary" in column
        }
