"""A user's own classes."""

import dataclasses
import inspect
from pathlib import Path

from fisher_da_tf.adaptation.teacher import Teacher
from fisher_da_tf.core.criteria import TransferCriterion
from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.errors import UserError


@dataclasses.dataclass(frozen=True)
class Extensions:
    """A user's own code. It comes from a flag or a Python call, never from a file of a run."""

    model_class: type[FisherDA] = FisherDA
    criterion: type[TransferCriterion] | None = None
    teacher_class: type[Teacher] | None = None

    def __post_init__(self) -> None:
        if self.model_class.embed is not FisherDA.embed:
            raise UserError(
                f"{self.model_class.__name__} overrides `embed`, which an export calls and a run "
                "does not, so the two would disagree. Override `pool` or `classify`."
            )

    @property
    def classes(self) -> dict[str, type]:
        """The user's classes, by flag."""
        given = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return {flag: cls for flag, cls in given.items() if cls and cls is not FisherDA}

    @property
    def names(self) -> dict[str, str]:
        """Their names, by flag."""
        return {flag: cls.__name__ for flag, cls in self.classes.items()}

    @property
    def files(self) -> dict[str, Path]:
        """The files that define them, by flag. A class typed at a prompt has none."""
        modules = {flag: inspect.getmodule(cls) for flag, cls in self.classes.items()}
        paths = {flag: getattr(module, "__file__", None) for flag, module in modules.items()}
        return {flag: Path(path) for flag, path in paths.items() if path}

    @property
    def flags(self) -> dict[str, str]:
        """The values of the flags that import them."""
        files = self.files
        return {flag: f"{files.get(flag, 'your_file.py')}:{x}" for flag, x in self.names.items()}
