"""Judging a shipped model on a new batch, without training and without the old data."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fisher_da_tf.assessment.checks import Checks
from fisher_da_tf.assessment.columns import FEWEST, moved_columns
from fisher_da_tf.assessment.monitoring import BatchVerdict, judge_batch
from fisher_da_tf.assessment.reference import Answered, Observed, Reference
from fisher_da_tf.commands import outputs
from fisher_da_tf.commands.steps.answers import class_ids_of, read_target_labels
from fisher_da_tf.commands.steps.referencing import used_cells
from fisher_da_tf.commands.steps.showing import shown
from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.errors import UserError
from fisher_da_tf.progress import progress_bar
from fisher_da_tf.report.batch import BatchSummary, MovedExample, write_batch_page
from fisher_da_tf.runs.folder import RunFolder, write_json
from fisher_da_tf.runs.shell import check_count, command, free_answers, free_path
from fisher_da_tf.serving.about import REFERENCE_FILE, About
from fisher_da_tf.serving.classifier import Classifier

_EXAMPLES_SHOWN = 12
_MOST_ROWS = 20_000  # That a column's values are counted in.


def monitor(
    classifier: Classifier,
    spec: str,
    reading: Reading,
    output: str,
    *,
    flags: Mapping[str, object],
    target_labels: str = "",
    min_accuracy: float | None = None,
) -> BatchSummary:
    """Writes `monitor.html` and `monitor.json`.

    Args:
        classifier: The model.
        spec: The batch, as `--input` gives it.
        reading: How to read it.
        output: The folder to write to. Only an earlier output of `monitor` is replaced.
        flags: Those that named the model and said how to read, for the commands that we advise.
        target_labels: A file of answers about the batch, whose check rows measure the accuracy.
        min_accuracy: The user's own bar.
    """
    folder = Path(output).expanduser()
    page, results = outputs.check_monitor_outputs(folder)
    reference = _reference(classifier, flags)
    batch, _ = classifier.read(spec, reading)
    checks = _checks(classifier, batch, reading, target_labels) if target_labels else None
    observed = reference.observe(_answered(classifier, batch))
    verdict = judge_batch(reference, observed, checks, min_accuracy)

    about = classifier.runtime.about
    rows = np.random.default_rng(0).permutation(len(batch))[:_MOST_ROWS]
    accepted = None
    if about.accept_above is not None:
        accepted = float(np.mean(observed.confidences > about.accept_above))
    summary = BatchSummary(
        name=batch.name,
        answer_names=about.answer_names,
        verdict=verdict,
        reference=reference,
        counts=reference.count(observed.classes),
        accepted=accepted,
        columns=moved_columns(reference.columns, used_cells(batch, rows, about)),
        examples=_furthest(batch, reference, observed),
        commands=_commands(verdict, about, spec, folder, flags, target_labels),
    )
    write_batch_page(page.resolve(), summary)
    write_json(results.resolve(), summary.as_dict())
    return summary


def _reference(classifier: Classifier, flags: Mapping[str, object]) -> Reference:
    text = classifier.runtime.about.reference
    if text is None:
        why = f"is missing. A target of under {FEWEST} examples gives none"
        raise _bad_reference(why, flags)
    try:
        reference = Reference.from_json(text)
    except (ValueError, KeyError, TypeError) as error:
        raise _bad_reference("is damaged", flags) from error
    if len(reference.counts) != len(classifier.class_names) + 1:
        raise _bad_reference("is that of another model", flags)
    return reference


def _bad_reference(why: str, flags: Mapping[str, object]) -> UserError:
    run = RunFolder(str(flags.get("workdir", "RUN")))
    again = command("train", {"config": run.config, "workdir": run.path})
    then = "" if "workdir" in flags else " Then export the run again."
    return UserError(
        f"This model's {REFERENCE_FILE}, which says what its target looked like, {why}. "
        f"`{again}` writes it.{then}"
    )


def _checks(classifier: Classifier, batch: Domain, reading: Reading, file: str) -> Checks:
    names = classifier.class_names
    unknown = classifier.unknown_name or ""
    reading = classifier.reading(reading)
    answers = read_target_labels(Path(file).expanduser(), batch, reading, names, unknown)
    answers = [answer for answer in answers if answer.use == "check"]
    if not any(answer.label for answer in answers):
        raise UserError(
            f"{file} has no answered check row, and only those measure the accuracy. "
            "`fisher-da label --input` draws some. If your rows are a random sample, write 'check' "
            "in their column 'use'."
        )
    return Checks(np.array([answer.row for answer in answers]), class_ids_of(answers, names))


def _answered(classifier: Classifier, batch: Domain) -> Iterator[Answered]:
    with progress_bar("Predicting", "example", total=len(batch), delay=2) as progress:
        for vectors, decision in classifier.pooled_answers(batch):
            yield Answered(vectors, *decision)
            progress.update(len(vectors))


def _furthest(batch: Domain, reference: Reference, observed: Observed) -> list[MovedExample]:
    """Returns the examples that lie furthest from their answer's centre, of the unusual ones."""
    rows = np.flatnonzero(observed.distances > reference.far)
    rows = rows[np.argsort(-observed.distances[rows], kind="stable")[:_EXAMPLES_SHOWN]]
    return [
        MovedExample(
            shown=shown(batch, row),
            path=batch.ids[row],
            answer=int(observed.classes[row]),
            confidence=float(observed.confidences[row]),
            distance=float(np.sqrt(observed.distances[row] / reference.distance)),
        )
        for row in rows.tolist()
    ]


def _commands(
    verdict: BatchVerdict,
    about: About,
    spec: str,
    folder: Path,
    flags: Mapping[str, object],
    answers: str,
) -> dict[str, str]:
    """Returns the command for each action."""
    wanted = verdict.bar.more_labels if verdict.bar else None
    asking = {
        "input": spec,
        "check": check_count(wanted),
        "target_labels": answers,
        "min_accuracy": verdict.bar and verdict.bar.min_accuracy,
        "output": free_answers(folder),
    }
    check = command("label", {**flags, **_given(asking)})

    adapting: dict[str, Any] = {"source": "RUN", "workdir": "NEW_RUN"}
    run = RunFolder(str(flags["workdir"])) if "workdir" in flags else None
    if run and run.config.is_file():  # Without it, a run cannot be a source.
        adapting = _next_run(run)
    adapting |= _given({"target": spec, "target_labels": answers})
    adapting |= _given({"unknown": about.unknown_name, "min_accuracy": asking["min_accuracy"]})
    own = {name: value for name, value in flags.items() if name not in ("workdir", "export_dir")}
    return {"keep": check, "check": check, "adapt": command("train", {**adapting, **own})}


def _next_run(run: RunFolder) -> dict[str, Any]:
    """Returns the flags of a run that starts from this one, and serves as it does."""
    config = run.read_config()
    flags: dict[str, Any] = {"source": [str(run.path)]}
    if config.classes:  # It has no source to pass on.
        flags = {"config": run.config, "target_labels": "", "new_classes": ""}
    kept = {name: getattr(config, name) for name in ("min_accuracy", "accept_precision")}
    return flags | _given(kept) | {"workdir": free_path(run.path)}


def _given(flags: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in flags.items() if value}
