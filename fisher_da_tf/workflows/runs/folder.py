"""A run's folder: who may write to it, and what is in it."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock

from fisher_da_tf import files
from fisher_da_tf.errors import UserError
from fisher_da_tf.training import checkpoints
from fisher_da_tf.workflows.settings import parsers
from fisher_da_tf.workflows.settings.config import SETTINGS, Config
from fisher_da_tf.workflows.settings.config_files import save_config

FORMAT_VERSION = 1

# These may change when a run goes on. The data are known by their content, not their path.
_FREE_SETTINGS = (
    *("source", "target", "workdir", "label_column", "skip_unreadable"),
    *("steps", "patience", "strategy", "cpu_replicas", "cache_dir"),
)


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
        self.checkpoints = self.path / "checkpoints"
        self.logs = self.path / "logs"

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

    def check(self, config: Config, data: str, code: Mapping[str, str]) -> None:
        """Refuses a folder that holds anything but this run.

        Args:
            config: The run's settings.
            data: The fingerprint of its domains.
            code: The names of the user's classes, by flag.
        """
        if not self.marker.exists():
            if taken := [path.name for path in self._outputs() if path.exists()]:
                raise UserError(
                    f"{self.path} holds {', '.join(taken)}, which a run would overwrite. "
                    "Use another --workdir."
                )
            return
        stored = self.read_marker()
        if not (checkpoints.newest_step(self.checkpoints) or self.model.exists()):
            return  # It ended before its first checkpoint, so there is nothing to lose.
        defaults = run_identity(Config(), {})
        old, new = defaults | stored["settings"], run_identity(config, code)
        differences = [
            f"--{name} was {old.get(name) or 'none'}, not {new.get(name) or 'none'}"
            for name in old | new
            if old.get(name) != new.get(name)
        ]
        if stored["data"] != data:
            differences.append("--source or --target held other examples")
        if differences:
            raise UserError(
                f"{self.path} holds another run: {'; '.join(differences)}. Use another --workdir, "
                f"or go on with that run by --config={self.config}."
            )
        if (step := checkpoints.newest_step(self.checkpoints)) > config.steps:
            raise UserError(
                f"{self.path} is already at step {step}, past --steps={config.steps}. "
                "Raise --steps, or use another --workdir."
            )

    def claim(
        self, config: Config, data: str, code: Mapping[str, str], columns: tuple[str, ...] | None
    ) -> None:
        """Records whose folder this is, and clears away what a killed run left half written."""
        for leftover in self.path.rglob(f"{files.PARTIAL_PREFIX}*"):
            leftover.unlink()
        marker = {"format_version": FORMAT_VERSION, "data": data, "columns": columns}
        write_json(self.marker, marker | {"settings": run_identity(config, code)})
        save_config(config, self.config)

    def read_marker(self) -> dict[str, Any]:
        """Returns what `claim` recorded."""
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
        return marker

    def _outputs(self) -> list[Path]:
        written = self.config, self.model, self.results, self.predictions, self.report
        return [*written, self.checkpoints, self.logs]


def write_json(path: Path, value: Mapping[str, object]) -> None:
    """Writes a JSON file, whole or not at all."""
    files.write_text(path, json.dumps(value, indent=2) + "\n")


def run_identity(config: Config, code: Mapping[str, str]) -> dict[str, str]:
    """Returns the settings and classes that a run cannot change once it has begun."""
    names = [name for name in SETTINGS if name not in _FREE_SETTINGS]
    identity = {name: parsers.as_text(getattr(config, name)) for name in names}
    # Like the data, a backbone's file may move, but not change.
    if (backbone := Path(config.backbone).expanduser()).suffix == ".keras" and backbone.is_file():
        identity["backbone"] = f"a file with SHA-256 {files.digest(backbone)[:16]}"
    return identity | dict(code)
