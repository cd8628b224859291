"""The tasks to fit on: what the method measures in each, beside the truth."""

import collections
import dataclasses
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from benchmarks.meta_model import variants
from benchmarks.meta_model.variants import Pair, Variant
from fisher_da_tf.adaptation import zero_shot
from fisher_da_tf.adaptation.active_learning import choose
from fisher_da_tf.adaptation.committee import sharpened
from fisher_da_tf.adaptation.geometry import widen
from fisher_da_tf.adaptation.guided.guidance import Guidance, guide
from fisher_da_tf.adaptation.signals import Signals
from fisher_da_tf.adaptation.unknown.signals import measure
from fisher_da_tf.adaptation.votes import Votes, collect_votes
from fisher_da_tf.examples import UNLABELLED, Examples

_MOST_PAIRS = 12  # Of a family.
_MOST_ROWS = 1000  # Of a domain in a variant.
_FEWEST_ROWS = 8
_TEACH_COUNTS = (3, 10, 25, 50, 100)


class Recipe(NamedTuple):
    """One of a family's pairs of domains, the steps that vary it, and a seed.

    With `from_names`, the pair's source is sentences about its classes.
    """

    pair: int
    steps: tuple[Variant, ...]
    seed: int
    from_names: bool


@dataclasses.dataclass(frozen=True, eq=False)
class Case:
    """One task. Nothing in it depends on a meta-model.

    Attributes:
        is_real: False for a variant.
        from_names: Whether its source is class names.
        truth: [N], the target's classes.
        unknown_signals: What speaks for unknown classes.
        votes: The candidates', unless the variant was made to have unknown classes.
        taught: [N], the labels of a few teach rows.
        guidance: What those make of the candidates' plain mean.
    """

    family: str
    is_table: bool
    is_real: bool
    from_names: bool
    truth: np.ndarray
    unknown_signals: Signals
    votes: Votes | None = None
    taught: np.ndarray | None = None
    guidance: Guidance | None = None

    @property
    def is_open(self) -> bool:
        """Whether the target has examples of no class."""
        return bool((self.truth < 0).any())


def recipes(family: str, pairs: Sequence[str], from_names: bool) -> Iterator[Recipe]:
    """Yields some of a family's named pairs as they are, and then the variants, pair after pair."""
    seeds = [zlib.crc32(f"{family} {pair}".encode()) for pair in pairs]
    chosen = np.argsort(seeds)[:_MOST_PAIRS].tolist()
    for pair in chosen:
        yield Recipe(pair, (), seeds[pair], from_names)
    closed = variants.OF_NAMES if from_names else variants.CLOSED
    for turn, steps in enumerate(collections.Counter(closed | variants.OPEN).elements()):
        pair = chosen[turn % len(chosen)]
        yield Recipe(pair, steps, seeds[pair] + turn + 1, from_names)


def make_case(family: str, is_table: bool, pair: Pair, recipe: Recipe) -> Case | None:
    """Returns None for a variant that the pair is too small for."""
    rng = np.random.default_rng(recipe.seed)
    source, target = variants.vary(pair, recipe.steps, rng, _MOST_ROWS if recipe.steps else None)
    if min(len(target.y), np.sum(target.y >= 0) + 1) < _FEWEST_ROWS or len(set(source.y)) < 2:
        return None
    unknown_signals = measure(*source, target.x)
    case = Case(family, is_table, not recipe.steps, recipe.from_names, target.y, unknown_signals)
    if recipe.steps in variants.OPEN:
        return case if case.is_open else None

    collect = zero_shot.collect_votes if recipe.from_names else collect_votes
    votes = collect(*source, target.x)
    mean = widen(votes.probabilities.mean(axis=0), votes.classes, source.y.max() + 1)
    count = min(rng.choice(_TEACH_COUNTS), len(target.y) // 2)
    rows = rng.choice(len(target.y), count, replace=False)
    if rng.random() < 0.5:  # As `label` would ask.
        rows = choose(target.x, mean.argmax(axis=1), mean.max(axis=1), rows[:0], rows[:0], count)
    taught = np.full(len(target.y), UNLABELLED)
    taught[rows] = np.maximum(target.y[rows], UNLABELLED)
    guidance = None
    if (taught >= 0).any():
        examples = (
            Examples("source", *source, source.y),
            Examples("target", target.x, taught, taught),
        )
        guidance = guide(*examples, sharpened(mean))
    return dataclasses.replace(case, votes=votes, taught=taught, guidance=guidance)
