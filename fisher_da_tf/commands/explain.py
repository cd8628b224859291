"""Showing why a run's model gives its answers."""

import dataclasses
import functools
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fisher_da_tf.assessment.nearest import nearest_in_classes
from fisher_da_tf.commands import outputs
from fisher_da_tf.commands.steps.answers import class_ids_of, read_target_labels
from fisher_da_tf.commands.steps.describing import without_warnings
from fisher_da_tf.commands.steps.showing import labelled_sources, shown
from fisher_da_tf.commands.steps.stored_model import load_run
from fisher_da_tf.commands.steps.stored_vectors import stored_vectors
from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.core.workarounds import never_alone
from fisher_da_tf.data.cache import content_keys
from fisher_da_tf.data.domain import Domain, SyntheticSource
from fisher_da_tf.data.images.extraction import load_pixels
from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.data.readers.reading import read_domain
from fisher_da_tf.data.tables.encoding import for_model
from fisher_da_tf.errors import UserError
from fisher_da_tf.report.explanation import Candidate, Explanation, write_explanations
from fisher_da_tf.runs.config import Config
from fisher_da_tf.runs.folder import RunFolder
from fisher_da_tf.sampling import LEAST_PER_CLASS, SAMPLE_SIZE, stratified_rows
from fisher_da_tf.serving.about import About
from fisher_da_tf.serving.classifier import Classifier
from fisher_da_tf.serving.signatures import Signatures

MAX_EXAMPLES = 200  # The page holds ten pictures for each.
_CLASSES = 3
_NEAREST = 3
_PICTURE_SIDE = 200

logger = logging.getLogger(__name__)


class _Labelled(NamedTuple):
    """Examples with their classes [N], and which domain the model takes them to be from."""

    examples: Domain
    labels: np.ndarray
    side: str


def explain(workdir: str, spec: str, reading: Reading, output: str, **code: type) -> int:
    """Writes a page with each example's likeliest classes, and their nearest labelled examples.

    Args:
        workdir: The folder of a finished run.
        spec: The examples, as `--input` gives them.
        reading: How to read them.
        output: The HTML file. It may replace only an earlier page of this kind.
        **code: The run's `model_class` and `criterion`, if it has any.

    Returns:
        The number of examples.
    """
    page = Path(output).expanduser()
    if page.suffix.lower() != ".html":
        raise UserError(f"--output={page} must be an .html file, such as why.html.")
    outputs.check_output(page, outputs.EXPLANATION, fix="Give another file.", inputs=[spec])
    model, about = load_run(workdir, **code)
    classifier = Classifier(Signatures(model, about))
    examples, _ = classifier.read(spec, reading)
    if len(examples) > MAX_EXAMPLES:
        raise UserError(
            f"--input has {len(examples):,} examples, and a page holds {MAX_EXAMPLES}. Give the "
            "few that you wonder about."
        )
    decisions, batches = zip(*classifier.answers(examples), strict=True)
    answers, confidences = map(np.concatenate, zip(*decisions, strict=True))
    probabilities = np.concatenate(batches)
    likeliest = np.argsort(-probabilities, axis=1, kind="stable")[:, :_CLASSES]

    folder = RunFolder(workdir)
    config = folder.read_config()
    features_of = functools.partial(_features, model, about, folder, config)
    features = features_of(examples, "target")
    parts = [part for part in _labelled(folder, config, about) if len(part.labels)]
    known = [features[:0], *(features_of(part.examples, part.side) for part in parts)]
    labels = np.concatenate([np.empty(0, int), *(part.labels for part in parts)])
    nearest = nearest_in_classes(features, likeliest, np.concatenate(known), labels, _NEAREST)

    places = [(part.examples, row) for part in parts for row in range(len(part.examples))]
    show = functools.cache(functools.partial(shown, side=_PICTURE_SIDE))
    names = about.answer_names
    explanations = []
    for row, answer in enumerate(answers):
        candidates = [
            Candidate(names[label], probabilities[row, label], [show(*places[at]) for at in found])
            for label, found in zip(likeliest[row], nearest[row], strict=True)
        ]
        example = show(examples, row)
        explanations.append(Explanation(example, names[answer], confidences[row], candidates))
    write_explanations(page.resolve(), examples.name, explanations)
    return len(examples)


def _labelled(folder: RunFolder, config: Config, about: About) -> Iterator[_Labelled]:
    """Yields a sample of each source that is still at hand, and the target's answered examples."""
    for source, labels in labelled_sources(config, about):
        if isinstance(source, SyntheticSource):  # A run keeps no example.
            continue
        rows = np.random.default_rng(0).permutation(np.flatnonzero(labels >= 0))
        if len(rows) > SAMPLE_SIZE:
            rows = rows[stratified_rows(labels[rows], SAMPLE_SIZE, LEAST_PER_CLASS)]
        yield _Labelled(source.take(rows), labels[rows], "source")
    if config.target_labels:
        reading = about.matched(dataclasses.replace(config.reading, skip_unreadable=True))
        try:
            with without_warnings():
                answered = _answered(folder, config, reading, about)
        except UserError as error:
            logger.warning(f"The page lacks your answers. {error}")
        else:
            yield answered


def _answered(folder: RunFolder, config: Config, reading: Reading, about: About) -> _Labelled:
    target, _ = read_domain(config.target, reading)
    names = list(about.class_names)
    answers = read_target_labels(folder.answers, target, reading, names, config.unknown)
    answers = [answer for answer in answers if answer.label in names]
    labels = class_ids_of(answers, names)
    return _Labelled(target.take([answer.row for answer in answers]), labels, "target")


def _features(
    model: FisherDA, about: About, folder: RunFolder, config: Config, examples: Domain, side: str
) -> np.ndarray:
    """Returns the adapted features [N, P], in which the two domains are comparable."""
    if examples.is_vectors:
        return np.asarray(model.embed(for_model(examples, about.encoding).vectors, side))
    rows = np.arange(len(examples))
    if type(model).pool is not FisherDA.pool:  # Its vectors are not those in the cache.
        pictures = (load_pixels(examples, row)[None].astype("float32") for row in rows.tolist())
        return np.concatenate([model.embed(never_alone(x), side)[:1] for x in pictures])
    vectors = stored_vectors(model, folder, config, examples, content_keys(examples), rows)
    return np.asarray(model.head(vectors, domain=side))
