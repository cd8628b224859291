"""Each target row's chance of belonging to no source class, and whether there are such rows."""

from typing import NamedTuple

import numpy as np
from scipy import special

from fisher_da_tf.adaptation.meta_model import MetaModel, apply
from fisher_da_tf.adaptation.signals import Signals

UNKNOWN_ABOVE = 0.5


class Unknowns(NamedTuple):
    """What the vectors say of unknown classes in the target."""

    if_present: np.ndarray  # [N], each row's probability, if the target has such classes
    if_expected: np.ndarray  # [N], the same if nothing but its user's word speaks for them
    are_suspected: bool  # Whether to warn a user who does not.
    are_evident: bool  # Whether to count on them, and advise `--unknown`.


def find_unknowns(signals: Signals, meta_model: MetaModel) -> Unknowns:
    """Judges the target's rows together, by what `unknown.signals.measure` found."""
    odds = apply(meta_model.unknown, signals)
    presence = float(apply(meta_model.presence, presence_signals(signals, odds)))
    expected = apply(meta_model.unknown_if_expected, expectation_signals(odds, presence))
    return Unknowns(
        if_present=special.expit(odds),
        if_expected=special.expit(expected),
        are_suspected=presence > meta_model.suspected,
        are_evident=presence > meta_model.evident,
    )


def expectation_signals(odds: np.ndarray, presence: float) -> Signals:
    """Sets the rows' log-`odds` [N] beside those that the target has unknown classes at all."""
    return {"odds": odds, "presence": float(np.clip(presence, -3, 3))}


def presence_signals(signals: Signals, odds: np.ndarray) -> Signals:
    """Sums up the rows' signals and their log-`odds` [N]. Unknown classes split a target in two."""
    rows = signals | {"odds": odds}
    means = {name: float(np.mean(values)) for name, values in rows.items()}
    spreads = {f"spread of {name}": float(np.std(x)) for name, x in rows.items() if np.ndim(x)}
    return {**means, **spreads}


def known_rows(unknown: np.ndarray) -> np.ndarray:
    """Returns a mask [N] from probabilities. It is never empty, so that something adapts."""
    return unknown <= max(UNKNOWN_ABOVE, unknown.min())
