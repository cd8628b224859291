"""Numbering the source's classes, and matching another domain's labels to them by name."""

import collections
import difflib
import logging
from collections.abc import Mapping, Sequence

import numpy as np

from fisher_da_tf.data.domain import Labels, class_number, tidy_name
from fisher_da_tf.data.readers.tables import column_key
from fisher_da_tf.errors import UserError
from fisher_da_tf.examples import NO_CLASS, UNLABELLED

MAX_CLASSES = 25_000

_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}
_PLACEHOLDERS = {"-1", "-99", "-999", "-9999", "?", "n/a", "nan", "null", "unlabeled", "unlabelled"}
_FEW_CLASSES = 10
_CLASSES_SHOWN = 50

logger = logging.getLogger(__name__)


def complete_labels(labels: Labels | None, domain_name: str) -> Labels:
    """Returns a source's labels, and refuses one in which any example has none."""
    if labels is None:
        raise UserError(
            f"{domain_name} has no labels, and --source needs them. Give a folder per class, "
            "a list of `path label` lines, an .npz with `y`, or a CSV whose label column is "
            "named by --label_column."
        )
    if labels.first_gap:
        raise UserError(
            f"{labels.first_gap} has no label ({labels.values.count('')} of {len(labels)} "
            "examples have none). Give every example of --source a class, or remove it."
        )
    _warn_of_doubtful_classes(labels)
    return labels


def _warn_of_doubtful_classes(labels: Labels) -> None:
    counts, name = collections.Counter(labels.values), labels.domain_name
    # Two classes are often written as -1 and 1.
    for value in sorted(counts) if counts.keys() != {"-1", "1"} else ():
        if value.casefold() in _PLACEHOLDERS and not labels.folder_names:
            logger.warning(
                f"{name} has the label {value!r} on {counts[value]:,} examples, which makes it a "
                "class. If it means that they have no label, remove them from --source."
            )
    try:
        numbers = np.array([float(value.replace(",", ".")) for value in counts])
    except ValueError:
        return
    is_scattered = (numbers % 1).any() or np.ptp(numbers) > 2 * len(numbers)
    if is_scattered and len(counts) > max(_FEW_CLASSES, len(labels) / 10) and not labels.named:
        logger.warning(
            f"{name} has {len(counts):,} different numbers as labels, from {numbers.min():g} to "
            f"{numbers.max():g}, and each becomes a class. If they are measurements or ids, name "
            "another --label_column, or sort them into a few classes."
        )


def source_classes(sources: Sequence[Labels]) -> tuple[tuple[str, ...], np.ndarray]:
    """Returns the sources' class names, and their examples' class ids end to end, as int32 [N].

    Classes are in the order of their numbers, or else of their names. Those of several sources
    are matched by name.
    """
    labels = sources[0] if len(sources) == 1 else _by_name(sources)
    domain_name = labels.domain_name
    values = sorted(set(labels.values), key=_numbers_first)
    names = tuple(labels.folder_names.get(value, value) for value in values)
    if len(names) == 1:
        raise UserError(
            f"{domain_name} has only one class, {names[0]!r}. --source needs at least two."
        )
    if len(names) > MAX_CLASSES:
        raise UserError(
            f"{domain_name} has {len(names):,} classes, and the limit is {MAX_CLASSES:,}. "
            "Check that the labels (--label_column) are classes, not ids or measurements."
        )
    if {name.casefold() for name in names} <= _SPLITS:
        raise UserError(
            f"{domain_name} is divided into the splits {', '.join(names)}, not into classes. "
            "Give one split as --source."
        )
    return names, _look_up(labels, {value: index for index, value in enumerate(values)})


def check_unknown_name(name: str, class_names: Sequence[str]) -> None:
    """Refuses a name for unknown examples that could not be told from a class, or be exported."""
    if tidy_name(name) in class_names:
        raise UserError(f"--unknown={name} is a class of the source. Choose another name.")
    if name != tidy_name(name):
        raise UserError(f"--unknown={name!r} must be one line, without spaces to spare.")


def match_classes(
    labels: Labels, class_names: Sequence[str], class_numbers: Mapping[str, str] | None = None
) -> np.ndarray:
    """Returns each example's index in `class_names` as int32 [N].

    An example gets `UNLABELLED` if it has no label, and `NO_CLASS` if it has one that the source
    lacks. Both are warned of.

    Args:
        labels: The labels to match.
        class_names: The source's classes.
        class_numbers: The class that each number stood for, if the source was a numbered list
            whose classes are named after its folders. They let numbers meet numbers.
    """
    ids = _ids_by_name(labels, class_names)
    if len(labels) > 1 and len(set(labels.values)) == 1 and not labels.named:
        logger.warning(
            f"Every example of {labels.domain_name} has the label {labels.values[0]!r}. If that "
            "is a placeholder, any accuracy on them means nothing: remove the labels."
        )
    if class_numbers:
        by_number = _ids_by_number(labels, class_names, class_numbers)
        if any(by_number.get(value) != index for value, index in ids.items()):
            if labels.numbered:
                logger.warning(
                    f"{labels.domain_name} and the source give different numbers "
                    "to the same class folders. Classes are matched by the folders' names."
                )
        else:
            ids = by_number
    _warn_of_unmatched(labels, ids, class_names)
    return _look_up(labels, ids)


def _by_name(sources: Sequence[Labels]) -> Labels:
    """Joins several sources' labels, and warns where names that should meet do not."""
    values = [[class_number(name) or name for name in labels.names] for labels in sources]
    classes = [set(own) for own in values]
    for index, (labels, own) in enumerate(zip(sources, classes, strict=True)):
        others = set().union(*classes[:index])
        folded = {column_key(name): name for name in others - own}
        if alike := sorted(name for name in own - others if column_key(name) in folded):
            logger.warning(
                f"{labels.domain_name} has the class {alike[0]!r}, and another source "
                f"{folded[column_key(alike[0])]!r}. They count as two: spell them alike if not."
            )
        elif others and not own & others:
            logger.warning(
                f"{labels.domain_name} shares no class with the sources before it. Classes are "
                "matched by name, never by position."
            )
    # A number keeps one of the ways that it was written in, such as 007.
    written = sorted(
        {name for labels in sources for name in labels.names}, key=lambda x: (len(x), x)
    )
    spelt = {class_number(name) or name: name for name in written}
    name = " + ".join(labels.domain_name for labels in sources)
    return Labels(name, tuple(spelt[value] for own in values for value in own))


def _ids_by_name(labels: Labels, class_names: Sequence[str]) -> dict[str, int]:
    """Matches a list's folder names if the source knows any of them, or else the labels."""
    known = {class_number(name): index for index, name in enumerate(class_names)}
    known |= {name: index for index, name in enumerate(class_names)}
    known.pop("", None)

    def match(names: dict[str, str]) -> dict[str, int]:
        found = {
            value: known.get(name, known.get(class_number(name))) for value, name in names.items()
        }
        return {value: index for value, index in found.items() if index is not None}

    return match(dict(labels.folder_names)) or match({value: value for value in labels.values})


def _ids_by_number(
    labels: Labels, class_names: Sequence[str], numbers: Mapping[str, str]
) -> dict[str, int]:
    indices = {name: index for index, name in enumerate(class_names)}
    names = {value: numbers.get(class_number(value)) for value in set(labels.values)}
    return {value: indices[name] for value, name in names.items() if name in indices}


def _warn_of_unmatched(labels: Labels, ids: dict[str, int], class_names: Sequence[str]) -> None:
    counts = collections.Counter(value for value in labels.values if value not in ids)
    if unlabelled := counts.pop("", 0):
        logger.warning(
            f"{labels.first_gap} has no label. The accuracy leaves out the {unlabelled} of "
            f"{len(labels)} examples that have none."
        )
    if not counts:
        return
    folded = {name.casefold(): name for name in class_names}
    lines = [f"{labels.domain_name} has classes that the source lacks, which are scored apart:"]
    for value in sorted(counts, key=_numbers_first)[:_CLASSES_SHOWN]:
        name = labels.folder_names.get(value, value)
        (nearest,) = difflib.get_close_matches(name.casefold(), folded, n=1, cutoff=0)
        lines.append(
            f"  {name!r} ({counts[value]} of {len(labels)} examples); "
            f"the nearest source class is {folded[nearest]!r}"
        )
    if len(counts) > _CLASSES_SHOWN:
        lines.append(f"  and {len(counts) - _CLASSES_SHOWN:,} more")
    if labels.numbered and not ids:
        lines.append("Classes are matched by name, never by position: use the source's names.")
    logger.warning("\n".join(lines))


def _look_up(labels: Labels, ids: dict[str, int]) -> np.ndarray:
    ids = ids | {"": UNLABELLED}
    return np.array([ids.get(value, NO_CLASS) for value in labels.values], dtype=np.int32)


def _numbers_first(name: str) -> tuple[bool, int, str]:
    number = class_number(name)
    return not number, int(number or 0), name
