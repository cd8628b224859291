"""A run's folder: who may write to it, and what is in it."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock

from fisher_da_tf import files
from fisher_da_tf.errors import UserError
from fisher_da_tf.runs.checkpoints import Checkpoints
from fisher_da_tf.runs.config import Config
from fisher_da_tf.runs.config_files import load_config
from fisher_da_tf.runs.migrate import FORMAT_VERSION, migrate_marker


class RunFolder:
    """The paths in a run's folder. `run.json` marks a folder as ours and says whose run it is."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.marker = self.path / "run.json"
        self.config = self.path / "config.yaml"
        self.model = self.path / "model.keras"
        self.results = self.path / "results.json"
        self.predictions = self.path / "predictions.csv"
        self.report = self.path / "report.html"
        self.summary = self.path / "summary.npz"
        self.suspects = self.path / "suspects.csv"
        self.changes = self.path / "changes.csv"
        self.reference = self.path / "reference.json"
        self.answers = self.path / "used_labels.csv"
        self.checkpoints = Checkpoints(self.path / "checkpoints", self.path / "logs")

    @property
    def of_the_model(self) -> list[Path]:
        """The files that are out of date once the model is written anew."""
        answers = [self.predictions, self.changes, self.results, self.report]
        return [*answers, self.summary, self.reference]

    @property
    def outputs(self) -> list[Path]:
        """All that a run writes, beside its marker."""
        others = [self.suspects, self.answers, self.checkpoints.folder, self.checkpoints.logs]
        return [self.config, self.model, *self.of_the_model, *others]

    @property
    def has_progress(self) -> bool:
        """Whether another run here would lose anything."""
        has_checkpoint = any(map(self.checkpoints.newest_step, ("source_only", "adapted")))
        return has_checkpoint or self.model.exists()

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other runs out. The lock ends with its process, however that ends."""
        if self.path.exists() and not self.path.is_dir():
            raise UserError(f"--workdir={self.path} is a file. Give a folder.")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise UserError(
                f"{self.path} is in use by another run. Wait for it, or use another --workdir."
            ) from None
        with lock:
            yield

    def claim(self, marker: Mapping[str, object]) -> None:
        """Records whose folder this is, and clears away what a killed run left half written."""
        for leftover in self.path.rglob(f"{files.PARTIAL_PREFIX}*"):
            leftover.unlink()
        write_json(self.marker, {"format_version": FORMAT_VERSION, **marker})

    def read_config(self) -> Config:
        """Returns the run's settings."""
        if not self.config.is_file():
            raise UserError(
                f"{self.path} lacks its {self.config.name}. Copy the run's whole folder."
            )
        return load_config(str(self.config))

    def read_marker(self) -> dict[str, Any]:
        """Returns what `claim` recorded, in today's format."""
        try:
            marker = json.loads(self.marker.read_bytes())
            version = int(marker["format_version"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UserError(
                f"{self.path} is not a run's folder: it has no readable {self.marker.name}. "
                "Check --workdir."
            ) from error
        if version > FORMAT_VERSION:
            raise UserError(f"{self.path} was written by a newer fisher-da-tf. Upgrade to open it.")
        return migrate_marker(marker)


def write_json(path: Path, value: Mapping[str, object]) -> None:
    """Writes a JSON file, whole or not at all."""
    files.write_text(path, json.dumps(value, indent=2) + "\n")
