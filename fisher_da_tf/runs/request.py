"""A request to train, as it meets the folder that it names."""

import dataclasses
from collections.abc import Mapping

from fisher_da_tf.errors import UserError
from fisher_da_tf.runs.config import DATA_SETTINGS, FORMAT_VERSION, Config
from fisher_da_tf.runs.config_files import load_config
from fisher_da_tf.runs.folder import RunFolder
from fisher_da_tf.runs.identity import Identity
from fisher_da_tf.runs.inheritance import check_inherited, inherited_settings
from fisher_da_tf.runs.shell import command, free_path

_CODE_FLAGS = ("model_class", "criterion", "teacher_class")


@dataclasses.dataclass(frozen=True)
class Request:
    """What a user asked of `train`.

    Attributes:
        flags: What they gave: `config`, and the settings on top of it.
        config: What that comes to.
        defaults_version: The format whose defaults fill in the rest.
    """

    flags: Mapping[str, object]
    config: Config
    defaults_version: int

    @classmethod
    def of(cls, name_or_file: str, settings: Mapping[str, object]) -> "Request":
        """Reads a request. In a stored run's folder, it means what it did when that run began."""
        flags, config = {"config": name_or_file, **settings}, load_config(name_or_file, settings)
        if inherited := inherited_settings(config.source):
            config = load_config(name_or_file, settings, inherited=inherited)
            check_inherited(inherited, config.with_full_paths().as_text())
        request, folder = cls(flags, config, FORMAT_VERSION), RunFolder(config.workdir)
        if config.workdir and folder.marker.exists():
            marker = folder.read_marker()
            version = marker.get("defaults_version", marker["format_version"])
            old = cls(flags, load_config(name_or_file, settings, version, inherited), version)
            settled = Identity.of(old.config, {}, "").settings.items()
            if folder.has_progress or settled <= Identity.from_marker(marker).settings.items():
                request = old
        request.config.check()
        if "target" in settings and "target_labels" not in settings and not folder.has_progress:
            _check_answers_belong(load_config(name_or_file), config)
        return request

    def check(self, identity: Identity, code: Mapping[str, str]) -> None:
        """Refuses a folder that holds anything but this run, with commands that would work.

        Args:
            identity: This run's.
            code: The flags that import the user's classes.
        """
        folder, steps = RunFolder(self.config.workdir), self.config.steps
        anew = command("train", {**self.flags, **code, "workdir": free_path(folder.path)})
        advice = f"To start a new run:\n  {anew}"
        if not folder.marker.exists():
            if taken := ", ".join(path.name for path in folder.outputs if path.exists()):
                raise UserError(
                    f"{folder.path} holds {taken}, which a run would overwrite. {advice}"
                )
        elif folder.has_progress:
            stored = Identity.from_marker(folder.read_marker())
            if changes := stored.changes_to(identity):
                if stored.data == identity.data:
                    advice += f"\nTo go on with that run:\n  {self._going_on(folder, stored, code)}"
                raise UserError(f"{folder.path} holds another run: {'; '.join(changes)}. {advice}")
            if folder.step > steps:
                raise UserError(
                    f"{folder.path} is already at step {folder.step}, past --steps={steps}. "
                    f"Raise --steps to go on. {advice}"
                )

    def _going_on(self, folder: RunFolder, stored: Identity, code: Mapping[str, str]) -> str:
        # The data are that run's, but may have moved since.
        given = {name: self.flags[name] for name in DATA_SETTINGS if name in self.flags}
        flags = {"config": folder.config, "workdir": folder.path, **given}
        for flag in _CODE_FLAGS:
            if name := stored.settings.get(flag):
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
