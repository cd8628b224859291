"""From two domains to a run folder."""

import contextlib
import dataclasses
import time
from pathlib import Path
from typing import Any

from fisher_da_tf import files
from fisher_da_tf.core.criteria import TransferCriterion
from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.report.page import write_report
from fisher_da_tf.report.verdict import judge
from fisher_da_tf.training import devices
from fisher_da_tf.workflows import models
from fisher_da_tf.workflows.adaptation import Outcome, adapt
from fisher_da_tf.workflows.domains import read_domains, with_full_paths
from fisher_da_tf.workflows.inputs import load_cut, prepare_inputs
from fisher_da_tf.workflows.runs import results
from fisher_da_tf.workflows.runs.folder import RunFolder, write_json
from fisher_da_tf.workflows.settings.config_files import load_config
from fisher_da_tf.workflows.trainer import DivergedError


def train(
    config: str | Path = "fast",
    *,
    model_class: type[FisherDA] = FisherDA,
    criterion: type[TransferCriterion] | None = None,
    **settings: object,
) -> dict[str, Any]:
    """Does what `train.py` does, and returns the content of `results.json`.

    Args:
        config: `"demo"`, `"paper"`, `"fast"`, `"accurate"` or a YAML file.
        model_class: A subclass of `FisherDA` to train in its place.
        criterion: A subclass of `TransferCriterion` to add to those of `transfer`.
        **settings: Any flags of `train.py`, such as `source`, `target` and `workdir`.

    Returns:
        The results. A worker other than the chief returns an empty dictionary.

    Raises:
        UserError: If the settings or the data are at fault, or if a loss diverges.
    """
    clock = _Clock()
    settled = load_config(str(config), settings)
    settled.check()
    strategy = devices.get_strategy(settled)
    is_chief = devices.worker_place(strategy)[0] == 0
    extensions = models.Extensions(model_class, criterion)
    domains, target_labels = read_domains(settled)
    settled = with_full_paths(settled)
    identity = settled, domains.fingerprint(), extensions.names
    folder = RunFolder(settled.workdir)
    lock = folder.locked() if is_chief else contextlib.nullcontext()
    with lock, devices.explaining_failures(strategy):
        folder.check(*identity)
        cut = load_cut(settled, domains, strategy)
        clock.lap("loading")
        inputs = prepare_inputs(settled, domains, cut, strategy)
        clock.lap("features")
        if is_chief:
            folder.claim(*identity, domains.source.columns)
        devices.wait_for_workers(strategy)
        outcome = adapt(settled, inputs, strategy, extensions=extensions, folder=folder)
        clock.lap("training")
        devices.wait_for_workers(strategy)
        if not is_chief:
            return {}

        results.write_predictions(folder.predictions, outcome)
        summary = results.summarize(outcome, target_labels)
        found = results.describe(outcome, summary) | {"verdict": dataclasses.asdict(judge(summary))}
        if target_labels is not None:
            found |= results.accuracies(outcome, target_labels)
        write_report(folder.report, summary)
        clock.lap("report")
        _save_model(outcome, extensions, folder.model)
        clock.lap("saving")
        found["timings"] = clock.laps
        write_json(folder.results, found)
    if outcome.divergence:
        raise DivergedError(f"{outcome.divergence} The last good model is {folder.model}.")
    return found


def _save_model(outcome: Outcome, extensions: models.Extensions, path: Path) -> None:
    """Saves the selected head on the whole stock backbone, so that it takes raw examples."""
    trainer = outcome.selected
    model = models.build_model(
        trainer.config,
        trainer.inputs.cut.whole(),
        trainer.model.class_names,
        models.Extensions() if outcome.source_only_selected else extensions,
    )
    models.copy_head(trainer.model, model)
    with files.atomic_path(path) as partial:
        model.save(partial)


class _Clock:
    """The seconds that each stage took."""

    def __init__(self) -> None:
        self.laps = {"total": 0.0}
        self._start = time.perf_counter()

    def lap(self, name: str) -> None:
        total = round(time.perf_counter() - self._start, 2)
        self.laps |= {name: round(total - self.laps["total"], 2), "total": total}
