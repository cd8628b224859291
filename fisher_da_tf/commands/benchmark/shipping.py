"""The study `shipping`: `monitor`, `--accept_precision` and the suspects, beside the truth."""

import importlib.util
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import StandardScaler

from fisher_da_tf.assessment.acceptance import certify
from fisher_da_tf.assessment.drift import measure_change
from fisher_da_tf.assessment.reference import Answered, Reference
from fisher_da_tf.assessment.suspects import find_suspects
from fisher_da_tf.assessment.truth import Truth
from fisher_da_tf.assessment.verdict import Verdict
from fisher_da_tf.commands.benchmark.batches import Batch, batches_beside, batches_like
from fisher_da_tf.commands.benchmark.plan import Trial
from fisher_da_tf.commands.steps.building import Built
from fisher_da_tf.commands.steps.referencing import make_reference
from fisher_da_tf.data.cache import content_keys
from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.tables.encoding import for_model
from fisher_da_tf.errors import UserError
from fisher_da_tf.examples import Examples
from fisher_da_tf.runs.config import Config
from fisher_da_tf.serving.about import About
from fisher_da_tf.training.observer import predict_pooled
from fisher_da_tf.training.store import Store, encode, mean_of_views

HAS_CLEANLAB = importlib.util.find_spec("cleanlab") is not None
PRECISION = 0.95
CHECK_ROWS = 200
_DRAWS = 50
_FLIPPED = 0.1


def measure_shipping(
    trial: Trial,
    config: Config,
    fresh: Batch,
    rng: np.random.Generator,
    built: Built,
    verdict: Verdict,
    store: Store,
) -> dict[str, Any]:
    """Returns the study's part of a record. `rng` draws batches from the `fresh` examples."""
    task = store.task
    if not (task.target.is_vectors or built.stage.encoder.is_frozen):
        raise UserError("The study `shipping` needs a frozen backbone for images.")
    reference = make_reference(built, task, verdict)
    if reference is None:
        return {}
    about = About.of(built.model, task.source.columns)
    others = batches_beside(Path(trial.task.targets[0]), about, config.reading, rng)
    batches = itertools.chain(batches_like(fresh, rng), others)
    return _measure(built, Reference.from_json(reference), batches, store, trial.seed)


def _measure(
    built: Built, reference: Reference, batches: Iterable[Batch], store: Store, seed: int
) -> dict[str, Any]:
    """The first batch is of fresh examples."""
    rng = np.random.default_rng(seed)
    num_classes = len(store.task.class_names)
    record: dict[str, Any] = {}
    rows = []
    for index, batch in enumerate(batches):
        answered = _answer(built, batch.examples, store)
        change = measure_change(reference, reference.observe([answered]))
        accuracy = Truth(batch.labels, num_classes).score(answered.classes).of_all
        rows.append((batch.kind, change, accuracy))
        if index == 0:
            record = _certified(answered.confidences, answered.classes == batch.labels, rng)
    columns = map(np.array, zip(*rows, strict=True))
    record |= zip(("batches/kinds", "batches/changes", "batches/accuracies"), columns, strict=True)
    source, _ = store.examples(built.stage.encoder.untrained())
    return record | _suspects(mean_of_views(source, np.arange(len(source))), rng)


def _answer(built: Built, examples: Domain, store: Store) -> Answered:
    """Does what the saved model does, but takes the vectors of pictures from the cache."""
    model = built.model
    encoder = built.stage.encoder
    if examples.is_vectors:
        vectors = model.pool(for_model(examples, store.task.source.encoding).vectors)
    else:
        keys = content_keys(examples)
        vectors = encode(examples, keys, encoder, store.strategy, store.cache_dir).mean(axis=1)
    return Answered(np.asarray(vectors), *predict_pooled(model, np.asarray(vectors)))


def _certified(
    confidences: np.ndarray, right: np.ndarray, rng: np.random.Generator
) -> dict[str, Any]:
    """Draws check rows from fresh examples, and scores each threshold on all of those."""
    order = np.argsort(-confidences, kind="stable")
    counts = np.arange(1, len(order) + 1)
    hindsight = counts[np.cumsum(right[order]) >= PRECISION * counts].max(initial=0) / len(order)
    shares = np.zeros(_DRAWS)
    holds = np.ones(_DRAWS, bool)
    for draw in range(_DRAWS):
        rows = rng.integers(len(right), size=CHECK_ROWS)
        threshold = certify(PRECISION, confidences[rows], right[rows])
        if threshold is not None:
            shares[draw] = np.mean(confidences > threshold)
            holds[draw] = right[confidences > threshold].mean() >= PRECISION
    return {"accept/hindsight": hindsight, "accept/shares": shares, "accept/holds": holds}


def _suspects(source: Examples, rng: np.random.Generator) -> dict[str, Any]:
    """Flips some labels, and counts those among as many top suspects."""
    size = len(source)
    num_classes = source.labels.max() + 1
    flipped = rng.permutation(size)[: round(_FLIPPED * size)]
    labels = source.labels.copy()
    labels[flipped] = (labels[flipped] + rng.integers(1, num_classes, len(flipped))) % num_classes
    if np.bincount(labels).min() < 2:
        return {}

    def found(likeliest: np.ndarray) -> float:
        return float(np.isin(flipped, likeliest[: len(flipped)]).mean())

    mistakes = find_suspects(source.arrays, source.labels, source.keys).rows
    record = {
        "suspects/source_accuracy": 1 - len(mistakes) / size,
        "suspects/found": found(find_suspects(source.arrays, labels, source.keys).rows),
    }
    if HAS_CLEANLAB:
        from cleanlab.rank import get_label_quality_scores

        scaled = StandardScaler().fit_transform(source.arrays)
        classifier = LogisticRegression(max_iter=300)
        probabilities = cross_val_predict(classifier, scaled, labels, method="predict_proba")
        scores = get_label_quality_scores(labels, probabilities)
        record["suspects/found_by_cleanlab"] = found(np.argsort(scores))
    return record
