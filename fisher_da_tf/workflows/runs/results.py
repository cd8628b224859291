"""What is said of a finished run. Only here, and in benchmarks, do target labels meet a model."""

import importlib.metadata
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

import fisher_da_tf
from fisher_da_tf.data.images.extraction import load_pixels
from fisher_da_tf.report.summary import Embedding, RunSummary
from fisher_da_tf.selection import estimate, sampling
from fisher_da_tf.workflows.settings import parsers
from fisher_da_tf.workflows.adaptation import Outcome
from fisher_da_tf.workflows.settings.config import SETTINGS
from fisher_da_tf.workflows.runs.predictions import write_predictions_csv
from fisher_da_tf.workflows.runs.folder import FORMAT_VERSION
from fisher_da_tf.workflows.trainer import Trainer

_SHOWN = 1000  # Examples per domain that the report and the estimate look at.


def accuracy(predictions: np.ndarray, labels: np.ndarray) -> float:
    """Returns the accuracy of classes for the first examples, without those labelled −1."""
    labels = labels[: len(predictions)]
    return float(np.sum(predictions == labels) / max(np.sum(labels >= 0), 1))


def accuracies(outcome: Outcome, labels: np.ndarray) -> dict[str, float]:
    """Returns the figures that need the target's labels."""
    found = {
        "target_accuracy": accuracy(outcome.probabilities.argmax(axis=1), labels),
        "target_accuracy_last": accuracy(outcome.last_probabilities.argmax(axis=1), labels),
    }
    if outcome.source_only_probabilities is not None:
        found["source_only_accuracy"] = accuracy(
            outcome.source_only_probabilities.argmax(1), labels
        )
    by_checkpoint = [accuracy(classes, labels) for classes in outcome.trainer.history.predictions]
    return found | {"target_accuracy_oracle": max(*found.values(), *by_checkpoint)}


def describe(outcome: Outcome, summary: RunSummary) -> dict[str, Any]:
    """Returns the part of `results.json` that needs no labels."""
    trainer = outcome.trainer
    versions = {name: importlib.metadata.version(name) for name in ("keras", "keras-hub", "numpy")}
    described = {
        "format_version": FORMAT_VERSION,
        "selected_step": outcome.selected_step,
        "source_only_selected": outcome.source_only_selected,
        "steps": trainer.step,
        "resumed_from_step": trainer.resumed_from_step,
        "replicas": trainer.strategy.num_replicas_in_sync,
        "precision": trainer.inputs.cut.precision,
        "validator": trainer.config.validator,
        "estimated_accuracy": summary.estimated_accuracy,
        "class_names": list(summary.class_names),
        "class_shares": summary.class_shares.tolist(),
        "versions": {"fisher-da-tf": fisher_da_tf.__version__, "tensorflow": tf.__version__}
        | versions,
    }
    if trainer.config.validator == "iwcv":
        described["effective_sample_size"] = trainer.candidate().features.effective_sample_size
    return described


def write_predictions(path: Path, outcome: Outcome) -> None:
    """Writes a row per target example, in the order that they were given."""
    domains = outcome.trainer.inputs.domains
    order = domains.input_order
    ids = [domains.target.ids[row] for row in order]
    write_predictions_csv(path, ids, outcome.probabilities[order], domains.class_names)


def summarize(outcome: Outcome, labels: np.ndarray | None) -> RunSummary:
    """Gathers what the report shows."""
    trainer, config = outcome.trainer, outcome.trainer.config
    domains, history = trainer.inputs.domains, trainer.history
    source_rows = sampling.stratified_rows(domains.source_labels, _SHOWN)
    source_labels = domains.source_labels[source_rows]
    target_rows = np.arange(len(domains.target))[:_SHOWN]

    def pooled(of: Trainer) -> tuple[np.ndarray, np.ndarray]:
        return of.observer.pooled("source", source_rows), of.observer.pooled("target", target_rows)

    def embed(of: Trainer, source: np.ndarray, target: np.ndarray) -> Embedding:
        features = of.observer.features
        return Embedding(features("source", source), features("target", target), target_rows)

    def estimated(probabilities: np.ndarray) -> float:
        classes = probabilities[target_rows].argmax(axis=1)
        return estimate.estimate_accuracy(source, source_labels, target, classes)

    source, target = pooled(outcome.selected)
    after, before = embed(outcome.selected, source, target), None
    if outcome.baseline and not outcome.source_only_selected:
        outcome.baseline.model.set_weights(outcome.baseline.history.best_weights)
        before = embed(outcome.baseline, *pooled(outcome.baseline))
        trainer.model.set_weights(history.best_weights)  # The two share the backbone.
    estimated_accuracy = estimated(outcome.probabilities)
    centers = outcome.selected.model.fisher_centers
    source_only = outcome.source_only_probabilities
    soft_labels = trainer.pseudo_labels
    if soft_labels is None or not soft_labels.any():
        soft_labels = outcome.probabilities
    return RunSummary(
        source_name=domains.source.name,
        target_name=domains.target.name,
        class_names=domains.class_names,
        settings={name: parsers.as_text(getattr(config, name)) for name in SETTINGS},
        steps=history.steps,
        losses=history.losses,
        validator=config.validator,
        scores=history.scores(config.validator).tolist(),
        selected_step=outcome.selected_step,
        source_only_selected=outcome.source_only_selected,
        source_labels=source_labels,
        before=before,
        after=after,
        centers=centers.centers.numpy() if centers else None,
        probabilities=outcome.probabilities,
        source_only_probabilities=source_only,
        estimated_accuracy=estimated_accuracy,
        estimate_margin=estimate.estimate_margin(estimated_accuracy),
        source_only_estimated_accuracy=None if source_only is None else estimated(source_only),
        class_shares=soft_labels.mean(axis=0),
        target_ids=domains.target.ids,
        load_image=None if domains.target.is_vectors else partial(load_pixels, domains.target),
        target_labels=labels,
    )
