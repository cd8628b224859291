"""Numbering the source's classes, and matching another domain's labels to them by name."""

import collections
import difflib
import logging
from collections.abc import Mapping, Sequence

import numpy as np

from fisher_da_tf.data.domain import Domain, Labels, class_number, listed, tidy_name
from fisher_da_tf.data.readers.text_files import column_key
from fisher_da_tf.errors import UserError
from fisher_da_tf.examples import NO_CLASS, UNLABELLED

MAX_CLASSES = 25_000

_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}
_PLACEHOLDERS = {"-1", "-99", "-999", "-9999", "?", "n/a", "nan", "null", "unlabeled", "unlabelled"}
_FEW_CLASSES = 10
_CLASSES_SHOWN = 50

logger = logging.getLogger(__name__)


def labelled_source(
    domain: Domain, labels: Labels | None, label_column: str
) -> tuple[Domain, Labels]:
    """Returns a source in which every example has a label, and warns of labels that look wrong.

    A table's rows without one are left out. An image without one is more likely misplaced.
    """
    if labels is None and domain.header:
        has_column = column_key(label_column) in map(column_key, domain.header)
        problem = "no labels in its column" if has_column else "no column named"
        raise UserError(
            f"{domain.name} has {problem} {label_column!r}, and --source needs labels. Its columns "
            f"are {listed(domain.header, _CLASSES_SHOWN)}. Name one with --label_column."
        )
    if labels is None:
        raise UserError(
            f"{domain.name} has no labels, and --source needs them. Give a folder per class, "
            "a list of `path label` lines, an .npz with `y`, or a table whose label column is "
            "named by --label_column."
        )
    if labels.first_gap:
        count = labels.values.count("")
        gaps = f"{labels.first_gap} has no label ({count} of {len(labels)} examples have none)."
        if not domain.is_vectors:
            raise UserError(f"{gaps} Give every example of --source a class, or remove it.")
        logger.warning(f"{gaps} They are left out.")
        rows = [row for row, value in enumerate(labels.values) if value]
        domain = domain.take(rows)
        labels = labels.take(rows)
    _warn_of_placeholders(labels)
    _check_are_classes(labels, refuses=domain.is_vectors)
    return domain, labels


def source_classes(sources: Sequence[Labels]) -> tuple[tuple[str, ...], np.ndarray]:
    """Numbers the classes of one or several sources, in the order of their numbers or names.

    Args:
        sources: Each source's labels. The classes of several are matched by name.

    Returns:
        The class names, and the class ids of all the sources' examples, as int32 [N].
    """
    labels = sources[0] if len(sources) == 1 else _concatenate(sources)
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
    if all(name.casefold() in _SPLITS for name in names):
        raise UserError(
            f"{domain_name} is divided into the splits {', '.join(names)}, not into classes. "
            "Give one split as --source."
        )
    ids = {value: index for index, value in enumerate(values)}
    return names, _encode(labels, ids)


def check_unknown_name(name: str, class_names: Sequence[str]) -> None:
    """Refuses a value of `--unknown` that is a class's name, or that an export could not hold."""
    if tidy_name(name) in class_names:
        raise UserError(f"--unknown={name} is a class of the source. Choose another name.")
    if name != tidy_name(name):
        raise UserError(
            f"--unknown={name!r} must be one line, without leading, trailing or double spaces."
        )


def match_classes(
    labels: Labels, class_names: Sequence[str], class_numbers: Mapping[str, str] | None = None
) -> np.ndarray:
    """Turns another domain's labels into the source's class ids, and warns of any that do not fit.

    Args:
        labels: The labels to match.
        class_names: The source's classes.
        class_numbers: The class that each number stood for, if the source was a numbered list
            whose classes are named after its folders. Numbered labels are matched through it.

    Returns:
        int32 [N]: each example's index in `class_names`, or `UNLABELLED` if it has no label, or
        `NO_CLASS` if it has one that the source lacks.
    """
    if len(labels) > 1 and len(set(labels.values)) == 1 and not labels.named:
        logger.warning(
            f"Every example of {labels.domain_name} has the label {labels.values[0]!r}. If that "
            "is a placeholder, any accuracy on them means nothing: remove the labels."
        )
    ids = _ids_by_name(labels, class_names)
    if class_numbers:
        by_number = _ids_by_number(labels, class_names, class_numbers)
        agrees_with_names = all(by_number.get(value) == index for value, index in ids.items())
        if agrees_with_names:
            ids = by_number
        elif labels.numbered:
            logger.warning(
                f"{labels.domain_name} and the source give different numbers "
                "to the same class folders. Classes are matched by the folders' names."
            )
    _warn_of_unmatched(labels, ids, class_names)
    return _encode(labels, ids)


def _warn_of_placeholders(labels: Labels) -> None:
    """Warns of labels such as -1 or "unlabelled", which usually stand for no label."""
    counts = collections.Counter(labels.values)
    is_binary = counts.keys() == {"-1", "1"}
    if is_binary or labels.folder_names:
        return
    for value in sorted(counts):
        if value.casefold() in _PLACEHOLDERS:
            logger.warning(
                f"{labels.domain_name} has the label {value!r} on {counts[value]:,} examples, "
                "which makes it a class. If it means that they have no label, remove them from "
                "--source."
            )


def _check_are_classes(labels: Labels, refuses: bool) -> None:
    """Warns of labels that are many scattered numbers, as those of a regression are.

    With `refuses`, that is an error if many of them also occur only once.
    """
    counts = collections.Counter(labels.values)
    try:
        numbers = np.array([float(value.replace(",", ".")) for value in counts])
    except ValueError:
        return
    are_numbered = any(set(numbers) == set(range(start, start + len(numbers))) for start in (0, 1))
    if labels.named or are_numbered or len(numbers) <= _FEW_CLASSES:
        return
    problem = (
        f"{labels.domain_name} has {len(numbers):,} different numbers as labels, from "
        f"{numbers.min():g} to {numbers.max():g}"
    )
    fix = "name another --label_column, or bin them into a few classes."
    has_fractions = (numbers % 1).any()
    are_lone = list(counts.values()).count(1) > max(len(numbers) / 5, _FEW_CLASSES)
    if refuses and are_lone and (has_fractions or len(numbers) > len(labels) / 20):
        raise UserError(f"{problem}. They look like measurements, and we only classify: {fix}")
    are_scattered = has_fractions or np.ptp(numbers) > 2 * len(numbers)
    if are_scattered and len(numbers) > len(labels) / 10:
        logger.warning(
            f"{problem}, and each becomes a class. If they are measurements or ids, {fix}"
        )


def _concatenate(sources: Sequence[Labels]) -> Labels:
    """Joins several sources' labels, so that equal names or numbers are one class."""
    _warn_of_different_names(sources)
    names = [name for labels in sources for name in labels.names]
    # A number that is written in several ways, such as 7 and 007, keeps the longest.
    spelling = {}
    for name in sorted(set(names), key=lambda name: (len(name), name)):
        spelling[_canonical(name)] = name
    values = tuple(spelling[_canonical(name)] for name in names)
    return Labels(" + ".join(labels.domain_name for labels in sources), values)


def _warn_of_different_names(sources: Sequence[Labels]) -> None:
    """Warns of a source that spells a class differently from earlier ones, or shares none."""
    earlier: set[str] = set()
    for labels in sources:
        classes = {_canonical(name) for name in set(labels.names)}
        earlier_by_key = {column_key(name): name for name in earlier - classes}
        similar = sorted(name for name in classes - earlier if column_key(name) in earlier_by_key)
        if similar:
            other = earlier_by_key[column_key(similar[0])]
            logger.warning(
                f"{labels.domain_name} has the class {similar[0]!r}, and another source "
                f"{other!r}. They count as two classes. If they are one, spell them alike."
            )
        elif earlier and not classes & earlier:
            logger.warning(
                f"{labels.domain_name} shares no class with the sources before it. Classes are "
                "matched by name, never by position."
            )
        earlier |= classes


def _ids_by_name(labels: Labels, class_names: Sequence[str]) -> dict[str, int]:
    """Matches a list's folder names if the source has any of them, or else the labels."""
    known = {class_number(name): index for index, name in enumerate(class_names)}
    known |= {name: index for index, name in enumerate(class_names)}
    known.pop("", None)

    def match(name_of: Mapping[str, str]) -> dict[str, int]:
        ids = {}
        for value, name in name_of.items():
            if name in known:
                ids[value] = known[name]
            elif class_number(name) in known:
                ids[value] = known[class_number(name)]
        return ids

    return match(labels.folder_names) or match({value: value for value in labels.values})


def _ids_by_number(
    labels: Labels, class_names: Sequence[str], class_numbers: Mapping[str, str]
) -> dict[str, int]:
    index_of = {name: index for index, name in enumerate(class_names)}
    ids = {}
    for value in set(labels.values):
        name = class_numbers.get(class_number(value))
        if name in index_of:
            ids[value] = index_of[name]
    return ids


def _warn_of_unmatched(labels: Labels, ids: dict[str, int], class_names: Sequence[str]) -> None:
    counts = collections.Counter(value for value in labels.values if value not in ids)
    unlabelled = counts.pop("", 0)
    if unlabelled:
        logger.warning(
            f"{labels.first_gap} has no label. The accuracy leaves out the {unlabelled} of "
            f"{len(labels)} examples that have none."
        )
    if not counts:
        return

    lines = [
        f"{labels.domain_name} has classes that the source lacks. The accuracy on the source's "
        "classes leaves out their examples:"
    ]
    by_lower_case = {name.casefold(): name for name in class_names}
    for value in sorted(counts, key=_numbers_first)[:_CLASSES_SHOWN]:
        name = labels.folder_names.get(value, value)
        (nearest,) = difflib.get_close_matches(name.casefold(), by_lower_case, n=1, cutoff=0)
        lines.append(
            f"  {name!r} ({counts[value]} of {len(labels)} examples); "
            f"the nearest source class is {by_lower_case[nearest]!r}"
        )
    if len(counts) > _CLASSES_SHOWN:
        lines.append(f"  and {len(counts) - _CLASSES_SHOWN:,} more")
    if labels.numbered and not ids:
        lines.append("Classes are matched by name, never by position: use the source's names.")
    logger.warning("\n".join(lines))


def _encode(labels: Labels, ids: dict[str, int]) -> np.ndarray:
    ids = ids | {"": UNLABELLED}
    return np.array([ids.get(value, NO_CLASS) for value in labels.values], dtype=np.int32)


def _canonical(name: str) -> str:
    """Returns "7" for "007", and any name that is not a number as it is."""
    return class_number(name) or name


def _numbers_first(name: str) -> tuple[bool, int, str]:
    """The sort key that puts numbers first, by value, and then other names."""
    number = class_number(name)
    return not number, int(number or 0), name
