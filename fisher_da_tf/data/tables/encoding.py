"""Fitting a `TableEncoder` to a task's categories, dates and text, and applying it."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fisher_da_tf.core.table_encoder import CYCLES, TableEncoder, days
from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.tables import dates, tokens

_ROWS_AT_ONCE = 20_000
_BINS = {"year": 12, "week": 7, "day": 24}  # Months, weekdays and hours.
_LEAST_OVERLAP = 0.5


def fit_encoding(
    sources: Sequence[Domain],
    labels: np.ndarray,
    target: Domain,
    used: Sequence[str],
    orders: tuple[np.ndarray, np.ndarray],
) -> tuple[str, dict[str, np.ndarray]]:
    """Returns a `TableEncoder`'s JSON, and by column the `tokens.Fitted.scores` of the sources.

    Args:
        sources: The labelled tables, of M rows in all.
        labels: [M], their class ids.
        target: The unlabelled table.
        used: The columns to encode. Those of numbers come first in the vector.
        orders: The rows of the sources and of the target, in an order that their files have no
            say in.
    """
    source_order, target_order = orders
    features = []
    scores = {}
    for name in sorted(used, key=lambda name: name in target.types):
        kind = target.types.get(name, "number")
        fitted = tokens.Fitted({})
        if kind != "number":
            source = np.concatenate([domain.cells[name] for domain in sources])[source_order]
            fitted = _fit(kind, source, labels[source_order], target.cells[name][target_order])
        features.append({"name": name, "type": kind, **fitted.described})
        if fitted.scores is not None:
            scores[name] = fitted.scores[np.argsort(source_order)]
    types = {name: target.types.get(name, "number") for name in target.columns or ()}
    return json.dumps({"types": types, "features": features}, separators=(",", ":")), scores


def encoded(domain: Domain, encoding: str, scores: Mapping[str, np.ndarray]) -> Domain:
    """Returns the domain of a table's vectors, with any `scores` in place of the encoder's own."""
    assert domain.columns
    blocks = []
    for column in json.loads(encoding)["features"]:
        name = column["name"]
        if column["type"] == "number":
            block = domain.vectors[:, [domain.columns.index(name)]]
        else:
            block = _encoded_cells(column, domain.cells[name])
        if name in scores:
            block[:, : scores[name].shape[1]] = scores[name]
        blocks.append(block)
    return as_encoded(dataclasses.replace(domain, array=np.hstack(blocks)), encoding)


def for_model(examples: Domain, encoding: str | None) -> Domain:
    """Returns examples as a finished model takes them: encoded, if it has an encoding."""
    return encoded(examples, encoding, {}) if encoding else examples


def as_encoded(domain: Domain, encoding: str) -> Domain:
    """Names a domain's features after their columns, given that they are an encoder's."""
    features = json.loads(encoding)["features"]
    names = [column["name"] for column in features if column["type"] == "number"]
    names += [f"encoded {index:06}" for index in range(len(names), domain.vectors.shape[1])]
    return dataclasses.replace(domain, columns=tuple(names), idle={}, types={}, cells={})


def _fit(kind: str, source: np.ndarray, labels: np.ndarray, target: np.ndarray) -> tokens.Fitted:
    if kind == "boolean":
        return tokens.fit_boolean()
    if kind == "category":
        return tokens.fit_category(source, labels, target)
    if kind == "text":
        return tokens.fit_text(source, labels, target)
    return tokens.Fitted(_fit_date(kind, source, target))


def _fit_date(kind: str, source_cells: np.ndarray, target_cells: np.ndarray) -> dict[str, Any]:
    """Keeps what the source has seen of the target's time. Last year says nothing of this one."""
    rewrites = dates.rewrites(kind)
    source = _known_days(source_cells, rewrites)
    target = _known_days(target_cells, rewrites)
    described = {"rewrites": rewrites, "middle": 0.0, "slope": 0.0, "cycles": []}
    if not (len(source) and len(target) and np.ptp(source)):
        return described
    if np.mean((source.min() <= target) & (target <= source.max())) >= _LEAST_OVERLAP:
        low, middle, high = np.quantile(source, (0.05, 0.5, 0.95))
        deviation = (high - low) / 3 or source.std()
        described |= {"middle": middle, "slope": 1 / deviation}
    cycles = []
    for cycle, length in CYCLES.items():
        source_bins = np.floor(source % length / length * _BINS[cycle] + 1e-6)
        target_bins = np.floor(target % length / length * _BINS[cycle] + 1e-6)
        if np.ptp(source_bins) and np.isin(target_bins, source_bins).mean() >= _LEAST_OVERLAP:
            cycles.append(cycle)
    return described | {"cycles": cycles}


def _known_days(cells: np.ndarray, rewrites: Sequence[Sequence[str]]) -> np.ndarray:
    rows, texts = pd.factorize(cells)
    moments = days(texts, rewrites).numpy()[rows]
    return moments[~np.isnan(moments)]


def _encoded_cells(column: Mapping[str, Any], cells: np.ndarray) -> np.ndarray:
    encoder = TableEncoder(json.dumps({"features": [column]}))
    rows, texts = pd.factorize(cells)
    batches = np.split(texts, range(_ROWS_AT_ONCE, len(texts), _ROWS_AT_ONCE))
    return np.concatenate([encoder.encode({column["name"]: batch}) for batch in batches])[rows]
