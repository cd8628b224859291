"""Class names as a source: a few sentences about each class, in the place of its images."""

import dataclasses
from collections.abc import Sequence

from fisher_da_tf.data.domain import Labels, SyntheticSource, tidy_name
from fisher_da_tf.data.sources import Sources
from fisher_da_tf.errors import UserError

MAX_NAMES = 1000

# The mean of several wordings is steadier than any one (Radford et al., 2021).
_PROMPTS = (
    "{}",
    "this is a photo of {}.",
    "a photo of a {}.",
    "an image of {}",
    "a close-up photo of the {}.",
    "a low resolution photo of a {}.",
)


@dataclasses.dataclass(frozen=True, eq=False)
class ClassNames(SyntheticSource):
    """Sentences, which are its ids. A text encoder turns them into vectors like those of images."""

    of_images: bool = True


def are_class_names(sources: Sources) -> bool:
    """Whether a task has names alone, and no labelled example."""
    return isinstance(sources.domains[0], ClassNames)


def read_class_names(entries: Sequence[str]) -> tuple[ClassNames, Labels]:
    """Returns the source for entries of the form `name`, or `name: description`."""
    if len(entries) < 2:
        raise UserError("--classes needs at least two names, with commas between them.")
    if len(entries) > MAX_NAMES:
        raise UserError(f"--classes has {len(entries):,} names, and the most is {MAX_NAMES:,}.")
    phrases: dict[str, str] = {}
    for entry in entries:
        name, phrase = _name_and_phrase(entry)
        for other, other_phrase in phrases.items():
            if other == name or other_phrase == phrase:
                raise UserError(
                    f"--classes has {other!r} and {name!r}, which read alike. Keep one."
                )
        phrases[name] = phrase
    sentences = [prompt.format(phrase) for phrase in phrases.values() for prompt in _PROMPTS]
    labels = [name for name in phrases for _ in _PROMPTS]
    return ClassNames("--classes", sentences), Labels("--classes", tuple(labels), named=True)


def _name_and_phrase(entry: str) -> tuple[str, str]:
    """Returns a class's name, and the words that the text encoder reads for it."""
    name, _, description = map(tidy_name, f" {tidy_name(entry)} ".partition(": "))
    words = tidy_name(name.replace("_", " ").replace("-", " "))
    if not name:
        raise UserError(f"--classes has {entry!r}, which lacks a name before its colon.")
    return name, ", ".join(filter(None, [words, description])).lower()
