"""A run in progress: its devices, its folder and its clock."""

import contextlib
import dataclasses
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from fisher_da_tf import files
from fisher_da_tf.assessment.succession import Earlier
from fisher_da_tf.assessment.suspects import Suspects
from fisher_da_tf.backbones.encoder import Encoder
from fisher_da_tf.commands.steps.building import Built
from fisher_da_tf.commands.steps.encoders import EncoderPool
from fisher_da_tf.commands.steps.extensions import Extensions
from fisher_da_tf.commands.steps.forecast import announce_wait
from fisher_da_tf.commands.steps.plan import Plan
from fisher_da_tf.commands.steps.source_summaries import summarize_sources
from fisher_da_tf.commands.steps.sources import class_numbers, inherited_backbone, matched
from fisher_da_tf.commands.steps.tasks import Inputs
from fisher_da_tf.data.cache import digest_of
from fisher_da_tf.data.readers import memory
from fisher_da_tf.data.readers.answers import write_answers
from fisher_da_tf.data.task import Task
from fisher_da_tf.progress import say
from fisher_da_tf.report.page import write_report
from fisher_da_tf.report.summary import RunSummary
from fisher_da_tf.runs.config_files import save_config
from fisher_da_tf.runs.folder import RunFolder, write_json
from fisher_da_tf.runs.identity import Identity
from fisher_da_tf.runs.predictions import write_changes, write_predictions
from fisher_da_tf.runs.request import Request
from fisher_da_tf.runs.suspects_file import write_suspects
from fisher_da_tf.training import devices
from fisher_da_tf.training.store import Store


class Run:
    """All that `train` does with the world outside. Of several workers, only the chief writes.

    Attributes:
        config: The settings, with full paths.
        timings: The seconds that each part has taken.
    """

    # `opened` sets these, and the methods below it run inside it.
    _inputs: Inputs
    _identity: Identity
    _all_sources: Store

    def __init__(self, request: Request, extensions: Extensions) -> None:
        self.timings = {"total": 0.0}
        self._start = time.perf_counter()
        self._request = request
        self.extensions = extensions
        self.config = request.config.with_full_paths()
        self.folder = RunFolder(self.config.workdir)
        self.strategy = devices.get_strategy(self.config.strategy, self.config.cpu_replicas)
        devices.check_batch_size(self.config.batch_size, self.strategy)
        worker, _ = devices.worker_place(self.strategy)
        self.is_chief = worker == 0

    def lap(self, name: str) -> None:
        """Records the time since the last lap."""
        total = round(time.perf_counter() - self._start, 2)
        self.timings[name] = round(total - self.timings["total"], 2)
        self.timings["total"] = total

    @contextlib.contextmanager
    def opened(self, inputs: Inputs) -> Iterator[None]:
        """Locks the folder, and refuses it if it holds another run."""
        self._inputs = inputs
        self.config = self.config.for_data(inputs.task.target)
        self._identity = Identity.of(self.config, self.extensions.names, inputs.task.fingerprint())
        self._all_sources = Store(inputs.task, self.strategy, self.config.cache_dir)
        lock = self.folder.locked() if self.is_chief else contextlib.nullcontext()
        with lock, devices.explaining_failures(self.strategy):
            self._request.check(self._identity, self.extensions.flags)
            say(*inputs.description)
            yield

    def load_encoder(self) -> tuple[Encoder, Store]:
        """Loads the backbone. The store has as much of each source as is of use for the target."""
        inherited = inherited_backbone(self._inputs.sources, self.extensions.classes)
        encoders = EncoderPool(inherited)
        task = self._all_sources.task
        if not task.target.is_vectors:
            announce_wait(encoders.get(self.config, task.source), self._all_sources, self.config)
        return encoders.prepare(self.config, self._all_sources)

    def begin(self, plan: Plan, store: Store) -> None:
        """Encodes the examples. If that works, it makes the folder this run's."""
        identity = dataclasses.replace(self._identity, backbones=_backbone_digests(plan))
        self._request.check(identity, self.extensions.flags)
        self.lap("loading")
        for stage in plan.stages:
            store.examples(stage.encoder)
            if stage.encoder.is_frozen:  # The summary covers what weighing left out, too.
                self._all_sources.examples(stage.encoder)
        self.lap("features")
        if self.is_chief:
            task = store.task
            marker = {
                **dataclasses.asdict(identity),
                "defaults": {name: identity.settings[name] for name in self._request.defaults},
                "preparation": self._request.preparation,
                "id_column": task.target.id_column and task.target.id_column.name,
                "columns": task.source.columns,
                "target_rows": digest_of(task.target_keys[task.input_order]),
                "class_numbers": class_numbers(self._inputs.sources),
                "working_folder": str(Path.cwd()),
            }
            self.folder.claim(marker)
            save_config(self.config, self.folder.config)
            self._save_target()
        self.wait_for_workers()

    def wait_for_workers(self) -> None:
        """Returns once every worker has got here."""
        devices.wait_for_workers(self.strategy)

    def save_model(self, built: Built, store: Store) -> None:
        """Writes the model, its predictions, the summary of its sources, and the labels used."""
        self.lap("judging")
        folder = self.folder
        task = store.task
        with ThreadPoolExecutor(1) as pool:
            summary = pool.submit(
                summarize_sources, built, self._inputs.sources, self._all_sources, store
            )
            # The model comes first: whatever fails after it, the folder holds nothing older.
            with files.atomic_path(folder.model) as partial:
                built.model.save(partial)
                for outdated in folder.of_the_model:
                    outdated.unlink(missing_ok=True)
        target = dataclasses.replace(task.target, array=None).take(task.input_order)
        names = [*task.class_names, self.config.unknown]
        decision = built.decision.take(task.input_order)
        write_predictions(folder.predictions, target, [decision], names, built.accept_above)
        summary.result().write(folder.summary)
        if self._inputs.answers:
            write_answers(folder.answers, self._inputs.answers)
        self.lap("saving")

    def save_changes(self, earlier: Earlier, built: Built, task: Task) -> None:
        """Writes the answers that differ from an earlier run's, in input order."""
        names = [*task.class_names, self.config.unknown or "unknown"]
        rows = task.input_order[(earlier.classes != built.decision.classes)[task.input_order]]
        changed = dataclasses.replace(task.target, array=None).take(rows)
        write_changes(
            self.folder.changes, changed, earlier.classes[rows], built.decision.take(rows), names
        )

    def save_reference(self, text: str | None) -> None:
        """Writes what `monitor` will compare a batch with."""
        if text:
            files.write_text(self.folder.reference, text)

    def save_suspects(self, suspects: Suspects, task: Task) -> None:
        """Writes the source examples whose label looks wrong."""
        write_suspects(self.folder.suspects, suspects, task)

    def save_results(self, summary: RunSummary, results: dict[str, Any]) -> None:
        """Writes the report, and the results with their `timings` even if that fails."""
        try:
            write_report(self.folder.report, summary)
        finally:
            self.lap("report")
            results["timings"] = self.timings
            write_json(self.folder.results, results)

    def _save_target(self) -> None:
        """Keeps a target that was given in memory, which `label` and `export` will read."""
        reading = self._request.reading
        if self.config.target in reading.in_memory:
            data = reading.in_memory[self.config.target]
            memory.save(Path(self.config.target), data, matched(reading, self._inputs.sources))


def _backbone_digests(plan: Plan) -> dict[str, str]:
    """Returns a digest of the weights of each pretrained backbone, by its flag."""
    backbones = {"backbone": plan.stage("adapted").encoder.backbone}
    if plan.student_stages:
        backbones["student"] = plan.stage("student").encoder.backbone
    return {
        flag: backbone.weights_digest()
        for flag, backbone in backbones.items()
        if backbone.pretrained
    }
