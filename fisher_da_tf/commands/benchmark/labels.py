"""Playing a user who labels a few target examples: some to teach with, and some to check with."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import stats

from fisher_da_tf.assessment.checks import LEVEL, Checks
from fisher_da_tf.assessment.truth import Truth
from fisher_da_tf.backbones.encoder import Encoder
from fisher_da_tf.commands.benchmark.plan import Trial
from fisher_da_tf.commands.steps.questions import pick_questions
from fisher_da_tf.core.decision import Decision
from fisher_da_tf.examples import UNLABELLED
from fisher_da_tf.runs.shell import CHECK_COUNT
from fisher_da_tf.training.store import Store

_DRAWS = 500


def taught_labels(
    trial: Trial, first_run: Mapping[str, Any], store: Store, encoder: Encoder, truth: Truth
) -> np.ndarray:
    """Returns [N], the true labels of the examples that a user is asked about after `first_run`."""
    stored = store.examples(encoder.untrained())[1].arrays
    teach, sampled = pick_questions(
        np.arange(len(stored)),
        lambda rows: stored[rows].mean(axis=1).reshape(len(rows), -1),
        (first_run["classes"], first_run["confidences"]),
        [],
        *((trial.taught, 0) if trial.chosen else (0, trial.taught)),
        seed=trial.seed,
    )
    taught = np.full(len(stored), UNLABELLED)
    rows = np.append(teach, sampled)
    taught[rows] = truth.checks(rows).labels
    return taught


def check_coverage(answers: Decision, taught: np.ndarray, truth: Truth) -> dict[str, float]:
    """Draws `check` rows many times. Says how often their interval holds, and how wide it is."""
    everything = truth.checks(np.arange(len(taught)))
    among = (taught == UNLABELLED) & ~everything.skipped
    right = everything.right(answers.classes)
    rng = np.random.default_rng(0)
    if among.sum() <= CHECK_COUNT:
        return {}
    accuracy = right[among].mean()
    draws = []
    for _ in range(_DRAWS):
        rows = rng.choice(np.flatnonzero(among), CHECK_COUNT, replace=False)
        low, _, high = Checks(rows, everything.labels[rows]).interval(*answers, among)
        draws.append(
            (low <= accuracy + 1e-9 and accuracy - 1e-9 <= high, high - low, right[rows].sum())
        )
    holds, widths, hits = np.transpose(draws)
    counts, repeats = np.unique(hits.astype(int), return_counts=True)
    wilson = [
        stats.binomtest(count, CHECK_COUNT).proportion_ci(LEVEL, "wilson") for count in counts
    ]
    return {
        "coverage": holds.mean(),
        "width": widths.mean(),
        "wilson_width": np.average(np.diff(wilson)[:, 0], weights=repeats),
    }
