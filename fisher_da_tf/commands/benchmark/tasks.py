"""A benchmark's tasks: every pair of domains in a folder, or those that a file names."""

import dataclasses
import difflib
import itertools
from collections.abc import Sequence
from pathlib import Path

from fisher_da_tf.errors import UserError
from fisher_da_tf.runs.config import SETTINGS, Config
from fisher_da_tf.runs.yaml_files import Lines, read_sections

_OWN_KEYS = ("source", "target", "source_classes", "target_classes")
_SHARED = ("workdir", "seed", "strategy", "cpu_replicas", "cache_dir")


@dataclasses.dataclass(frozen=True)
class NamedTask:
    """Where a task's data are, and what it changes in the config.

    Attributes:
        sources: One or several, as `--source` takes them.
        targets: One domain, or several that together are the target.
        source_classes: The only classes of the source to keep, if any are named.
        target_classes: The same for the target.
    """

    name: str
    sources: tuple[str, ...]
    targets: tuple[str, ...]
    source_classes: tuple[str, ...] = ()
    target_classes: tuple[str, ...] = ()
    settings: tuple[tuple[str, str | tuple[str, ...]], ...] = ()

    def __str__(self) -> str:
        return self.name


def domain_name(path: str | Path) -> str:
    """Returns a folder's name, or a file's without its extension."""
    path = Path(path)
    return path.stem if is_domain_file(path) else path.name


def is_domain_file(path: Path) -> bool:
    """Whether a benchmark takes a file of this name for a domain."""
    return path.suffix.lower() in (".npz", ".csv", ".parquet")


def entries(folder: Path) -> list[Path]:
    """Returns what a folder of data holds in alphabetical order, without hidden files."""
    if not folder.is_dir():
        raise UserError(f"--data={folder} is not a folder.")
    return [path for path in sorted(folder.iterdir()) if not path.name.startswith((".", "__"))]


def pairs_in(data: Path, chosen: Sequence[str]) -> list[NamedTask]:
    """Returns the pairs of domains in `data` that are `chosen` as SOURCE:TARGET, or all."""
    domains = _find_domains(data)
    pairs = {
        f"{source}:{target}": NamedTask(
            f"{source}→{target}", (domains[source],), (domains[target],)
        )
        for source, target in itertools.permutations(domains, 2)
    }
    unknown = [pair for pair in chosen if pair not in pairs]
    if unknown:
        raise UserError(
            f"--tasks has {unknown[0]!r}. Write SOURCE:TARGET with two of {', '.join(domains)}, "
            "or give a .yaml file."
        )
    return [pairs[pair] for pair in dict.fromkeys(chosen or pairs)]


def read_tasks(path: Path, data: Path | None) -> list[NamedTask]:
    """Reads a file of tasks, whose paths are relative to `data` or else to the file."""
    sections = read_sections(path)
    if not sections:
        raise UserError(f"{path} names no task. Give each a name, a source and a target.")
    root = data or path.parent
    return [_task(name, path, line, lines, root) for name, (line, lines) in sections.items()]


def _task(name: str, path: Path, start: int, lines: Lines, root: Path) -> NamedTask:
    settings = {}
    for key, (line, value) in lines.items():
        if key in ("target_labels", "new_classes"):
            raise UserError(f"{path}, line {line}: {key} is not read. Use --studies=labels.")
        if key == "source_labels":
            raise UserError(f"{path}, line {line}: {key} is not read. Correct the source itself.")
        if key in _SHARED:
            raise UserError(f"{path}, line {line}: {key} is the same for all tasks. Use a flag.")
        close = difflib.get_close_matches(key, _OWN_KEYS, 1, 0.8)
        if key not in SETTINGS and close:
            if key != close[0]:
                raise UserError(
                    f"{path}, line {line}: {key} is not known. Did you mean {close[0]}?"
                )
        elif key not in _OWN_KEYS:
            Config().updated({key: value}, f"{path}, line {line}")
            settings[key] = value if isinstance(value, str) else tuple(value)

    def listed(key: str) -> tuple[str, ...]:
        value = lines.get(key, (0, ""))[1]
        if isinstance(value, str):  # A path may hold a comma, and a class that does needs brackets.
            value = [*map(str.strip, value.split(","))] if key.endswith("_classes") else [value]
        return tuple(filter(None, value))

    def found(key: str, spec: str) -> str:
        if spec.startswith(("tfds:", "demo:")):
            return spec
        full = root / Path(spec).expanduser()
        if not full.exists():
            raise UserError(
                f"{path}, line {lines[key][0]}: {full} does not exist. Paths are relative to "
                "--data, or without it to this file."
            )
        return str(full)

    if not (listed("source") and listed("target")):
        raise UserError(f"{path}, line {start}: {name} needs a source and a target.")
    return NamedTask(
        name,
        tuple(found("source", spec) for spec in listed("source")),
        tuple(found("target", spec) for spec in listed("target")),
        listed("source_classes"),
        listed("target_classes"),
        tuple(settings.items()),
    )


def _find_domains(data: Path) -> dict[str, str]:
    found = [path for path in entries(data) if path.is_dir() or path.suffix == ".npz"]
    found = found or [*filter(is_domain_file, entries(data))]  # A CSV beside folders is a list.
    if len(found) == 1 and found[0].is_dir():  # Office-Home's archive unpacks to one more level.
        return _find_domains(found[0])
    if len(found) < 2:
        raise UserError(f"--data={data} must hold two or more domains, as folders or files.")
    return {domain_name(path): str(path) for path in found}
