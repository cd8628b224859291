"""From two domains to a run folder."""

import contextlib
import dataclasses
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from fisher_da_tf import files
from fisher_da_tf.adaptation.teacher import Teacher
from fisher_da_tf.assessment.checking import measured
from fisher_da_tf.assessment.selection import run_stages
from fisher_da_tf.commands.steps import results
from fisher_da_tf.commands.steps.advice import next_commands
from fisher_da_tf.commands.steps.describing import recorded_warnings
from fisher_da_tf.commands.steps.encoders import EncoderPool
from fisher_da_tf.commands.steps.extensions import Extensions
from fisher_da_tf.commands.steps.source_summaries import hand_on
from fisher_da_tf.commands.steps.sources import class_numbers, inherited_backbone
from fisher_da_tf.commands.steps.stages import plan_stages, plan_student
from fisher_da_tf.commands.steps.student import distil
from fisher_da_tf.commands.steps.summarizing import summarize
from fisher_da_tf.commands.steps.tasks import read_inputs
from fisher_da_tf.core.criteria import TransferCriterion
from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.data.cache import digest_of
from fisher_da_tf.data.readers.answers import write_answers
from fisher_da_tf.errors import UserError
from fisher_da_tf.progress import say
from fisher_da_tf.report.page import write_report
from fisher_da_tf.runs.config_files import save_config
from fisher_da_tf.runs.folder import RunFolder, write_json
from fisher_da_tf.runs.identity import Identity
from fisher_da_tf.runs.predictions import write_predictions
from fisher_da_tf.runs.request import Request
from fisher_da_tf.training import devices
from fisher_da_tf.training.conclusion import conclude
from fisher_da_tf.training.divergence import DivergedError
from fisher_da_tf.training.store import Store
from fisher_da_tf.training.witnesses import thinking_ahead


def train(
    config: str | Path = "fast",
    *,
    model_class: type[FisherDA] = FisherDA,
    criterion: type[TransferCriterion] | None = None,
    teacher_class: type[Teacher] | None = None,
    **settings: object,
) -> dict[str, Any]:
    """Does what `train.py` does, and returns the content of `results.json`.

    Args:
        config: `"demo"`, `"paper"`, `"fast"`, `"accurate"`, `"best"` or a YAML file.
        model_class: A subclass of `FisherDA` to train in its place.
        criterion: A subclass of `TransferCriterion` to add to those of `transfer`.
        teacher_class: A subclass of `Teacher` to draw the pseudo-labels.
        **settings: Any flags of `train.py`, such as `source`, `target` and `workdir`. Several
            sources are a list.

    Returns:
        The results. A worker other than the chief returns an empty dictionary.

    Raises:
        UserError: If the settings or the data are at fault, or if a loss diverges.
    """
    clock = _Clock()
    for name in ("source", "target"):
        _check_is_path(name, settings.get(name, ""))
    request = Request.of(str(config), settings)
    settled = request.config.with_full_paths()
    extensions = Extensions(model_class, criterion, teacher_class)
    strategy = devices.get_strategy(settled.strategy, settled.cpu_replicas)
    devices.check_batch_size(settled.batch_size, strategy)
    is_chief = devices.worker_place(strategy)[0] == 0
    with recorded_warnings() as left_out:
        inputs = read_inputs(**request.config.data_settings())
    identity = Identity.of(settled, extensions.names, inputs.task.fingerprint())
    folder = RunFolder(settled.workdir)
    lock = folder.locked() if is_chief else contextlib.nullcontext()
    with lock, devices.explaining_failures(strategy):
        request.check(identity, extensions.flags)
        say(*inputs.description)
        whole = Store(inputs.task, strategy, settled.cache_dir)
        encoders = EncoderPool(inherited_backbone(inputs.sources, extensions.classes))
        encoder, store = encoders.prepare(settled, whole)
        task, truth = store.task, inputs.truth
        stages = plan_stages(settled, encoder, extensions, is_taught=task.is_taught)
        students = plan_student(settled, stages, task.source)
        clock.lap("loading")
        for stage in (*stages, *students):
            store.examples(stage.encoder)
            if stage.encoder.is_frozen:  # `hand_on` takes those that weighing left out, too.
                whole.examples(stage.encoder)
        clock.lap("features")
        if is_chief:
            target_rows = digest_of(task.target_keys[task.input_order])
            folder.claim(
                *(identity, request.defaults_version, task.source.columns),
                target_rows=target_rows,
                class_numbers=class_numbers(inputs.sources),
                working_folder=str(Path.cwd()),
            )
            save_config(settled, folder.config)
        devices.wait_for_workers(strategy)
        with thinking_ahead(stages, store):
            outcome = run_stages(stages, store, folder.path)
        clock.lap("training")
        devices.wait_for_workers(strategy)
        if not (is_chief or students):
            return {}
        finishing: dict[str, Any] = {"calibrate": settled.calibrate, "unknown": settled.unknown}
        conclusion = conclude(outcome, store, **finishing)
        if students:
            conclusion = distil(conclusion, students, store, folder.path, **finishing)
            clock.lap("student")
            devices.wait_for_workers(strategy)
        if not is_chief:
            return {}

        conclusion = measured(conclusion, task.taught, inputs.checks)
        clock.lap("judging")
        inherited = {at: x.summarized for at, x in enumerate(inputs.sources) if x.summarized}
        with ThreadPoolExecutor(1) as pool:
            handed_on = pool.submit(hand_on, conclusion, whole, store, inherited)
            # The model comes first: whatever fails after it, the folder holds nothing older.
            _save_model(conclusion.model, folder)
        ids = [task.target.ids[row] for row in task.input_order]
        answers = conclusion.answers.take(task.input_order)
        write_predictions(folder.predictions, ids, [answers], [*task.class_names, settled.unknown])
        handed_on.result().write(folder.summary)
        if inputs.answers:
            write_answers(folder.answers, inputs.answers)
        clock.lap("saving")
        commands = next_commands(
            conclusion.verdict, folder, extensions.flags, settled.as_text(), task.class_names
        )
        summary = summarize(conclusion, task, truth, inputs.checks, settled.as_text(), commands)
        summary = dataclasses.replace(summary, read=inputs.description, left_out=left_out)
        found = results.describe(conclusion, summary, strategy.num_replicas_in_sync)
        found |= results.accuracies(conclusion, truth, task.taught) if truth else {}
        try:
            write_report(folder.report, summary)
        finally:
            clock.lap("report")
            found["timings"] = clock.laps
            write_json(folder.results, found)
    if divergence := conclusion.findings.divergence:
        kept = "source-only" if found["source_only_selected"] else "last good"
        raise DivergedError(f"{divergence} The {kept} model is {folder.model}.", found)
    return found


def _check_is_path(name: str, value: object) -> None:
    parts = value if isinstance(value, list | tuple) else [value]
    for part in parts:
        if not isinstance(part, str | os.PathLike):
            raise UserError(
                f"`{name}` takes paths, and a {type(part).__name__} is not supported. Save a data "
                "frame with `to_parquet` or `to_csv`, or arrays with `np.savez(file, x=x, y=y)`, "
                "and give that file."
            )
    if name == "target" and len(parts) > 1:
        raise UserError("`target` takes one path. Put its images in one folder, or in a list file.")


def _save_model(model: FisherDA, folder: RunFolder) -> None:
    with files.atomic_path(folder.model) as partial:
        model.save(partial)
        for outdated in (folder.predictions, folder.results, folder.report, folder.summary):
            outdated.unlink(missing_ok=True)


class _Clock:
    """The seconds that each part of a run took."""

    def __init__(self) -> None:
        self.laps = {"total": 0.0}
        self._start = time.perf_counter()

    def lap(self, name: str) -> None:
        total = round(time.perf_counter() - self._start, 2)
        self.laps |= {name: round(total - self.laps["total"], 2), "total": total}
