"""A request to train, as it meets the folder that it names."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fisher_da_tf.data.readers.options import Preparation, Reading
from fisher_da_tf.errors import UserError
from fisher_da_tf.runs.config import DATA_SETTINGS, Config
from fisher_da_tf.runs.config_files import load_config
from fisher_da_tf.runs.folder import RunFolder
from fisher_da_tf.runs.identity import Identity, fixed_settings
from fisher_da_tf.runs.in_memory import with_named_domains
from fisher_da_tf.runs.inheritance import check_inherited, inherited_reading, inherited_settings
from fisher_da_tf.runs.shell import command, free_path

_CODE_FLAGS = ("model_class", "criterion", "teacher_class")
_STEP_FLAGS = {
    "adapted": "steps",
    "refined": "refine_steps",
    "tuned_student": "student_steps",
}


@dataclasses.dataclass(frozen=True)
class Request:
    """What a user asked of `train`.

    Attributes:
        flags: What they gave: `config`, and the settings on top of it.
        config: All settings that this comes to.
        defaults: The fixed settings that were left out when the run began, at their defaults of
            that day. So the same command resumes a run after a release has changed a default.
        preparation: What becomes of a table's columns. A stored run's weights depend on it.
        in_memory: The domains that were given as objects, by the name that `config` has for each.
    """

    flags: Mapping[str, object]
    config: Config
    defaults: Mapping[str, str]
    preparation: Preparation
    in_memory: Mapping[str, object]

    @classmethod
    def of(cls, name_or_file: str, settings: Mapping[str, object]) -> "Request":
        """Reads a config and the `settings` on top of it, and refuses what cannot work."""
        settings, in_memory = with_named_domains(settings)
        given = load_config(name_or_file, settings)
        folder = RunFolder(given.workdir)
        if given.workdir and folder.marker.exists() and folder.has_progress:
            marker = folder.read_marker()
            defaults = marker["defaults"]
            preparation = Preparation(marker["preparation"])
        else:
            fixed = fixed_settings(given.as_text())
            defaults = {name: fixed[name] for name in fixed if name not in given.model_fields_set}
            preparation = Preparation.ALL
        inherited = inherited_settings(given.source)
        below = defaults | inherited_reading(given.source) | inherited
        config = load_config(name_or_file, settings, below)
        check_inherited(inherited, config.with_full_paths().as_text())
        config.check()
        if "target" in settings and "target_labels" not in settings and not folder.has_progress:
            _check_answers_belong(load_config(name_or_file), config)
        flags = {"config": name_or_file, **settings}
        if config.reading.preparation is Preparation.NONE:
            preparation = Preparation.NONE
        return cls(flags, config, defaults, preparation, in_memory)

    @property
    def reading(self) -> Reading:
        """How the data are read."""
        return dataclasses.replace(
            self.config.reading, preparation=self.preparation, in_memory=self.in_memory
        )

    def data_settings(self) -> dict[str, Any]:
        """Returns the arguments of `read_inputs`."""
        own = {"reading": self.reading, "config_file": self.flags["config"]}
        return self.config.data_settings() | own

    def check(self, identity: Identity, code: Mapping[str, str]) -> None:
        """Refuses a folder that holds anything but this run, with commands that would work.

        Args:
            identity: This run's.
            code: The flags that import the user's classes.
        """
        folder = RunFolder(self.config.workdir)
        anew = command("train", {**self.flags, **code, "workdir": free_path(folder.path)})
        advice = f"To start a new run:\n  {anew}"
        if not folder.marker.exists():
            outputs = folder.outputs
            if self.config.target in self.in_memory:
                outputs.append(Path(self.config.target))
            taken = ", ".join(path.name for path in outputs if path.exists())
            if taken:
                raise UserError(
                    f"{folder.path} holds {taken}, which a run would overwrite. {advice}"
                )
            return
        if not folder.has_progress:
            return
        stored = Identity.from_marker(folder.read_marker())
        changes = stored.changes_to(identity)
        if changes:
            if stored.data == identity.data and stored.settings != identity.settings:
                advice += f"\nTo go on with that run:\n  {self._resuming(folder, stored, code)}"
            raise UserError(f"{folder.path} holds another run: {'; '.join(changes)}. {advice}")
        for stage, flag in _STEP_FLAGS.items():
            step = folder.checkpoints.newest_step(stage)
            if stage == "adapted" and not step:  # The run stopped in the stage before.
                step = folder.checkpoints.newest_step("source_only")
            limit = getattr(self.config, flag)
            if step > limit:
                raise UserError(
                    f"{folder.path} is already at step {step}, past --{flag}={limit}. Raise "
                    f"--{flag} to go on. {advice}"
                )

    def _resuming(self, folder: RunFolder, stored: Identity, code: Mapping[str, str]) -> str:
        # The data are that run's, but may have moved since.
        data = {name: self.flags[name] for name in DATA_SETTINGS if name in self.flags}
        flags = {"config": folder.config, "workdir": folder.path, **data}
        if folder.config.is_file():  # The user may have edited it.
            for name, text in load_config(str(folder.config)).as_text().items():
                if name not in ("backbone", "student") and stored.settings.get(name, text) != text:
                    flags[name] = stored.settings[name]
        for flag in _CODE_FLAGS:
            if flag in stored.settings:
                name = stored.settings[flag]
                is_at_hand = code.get(flag, "").endswith(f":{name}")
                flags[flag] = code[flag] if is_at_hand else f"your_file.py:{name}"
        return command("train", flags)


def _check_answers_belong(written: Config, asked: Config) -> None:
    """Refuses a config's answers for another target, whose rows would take them in silence."""
    targets = {config.with_full_paths().target for config in (written, asked)}
    if written.target and written.target_labels and len(targets) > 1:
        raise UserError(
            f"The config's target_labels are answers about {written.target}, not {asked.target}. "
            "Add --target_labels= to leave them out, or give their file there if the examples "
            "are the same."
        )
