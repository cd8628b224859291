"""A folder of families. A family is a folder of domains that share their classes."""

import itertools
from collections.abc import Mapping
from pathlib import Path

from fisher_da_tf.commands.benchmark.tasks import NamedTask, domain_name, entries, is_domain_file


def find_families(data: Path) -> dict[str, list[Path]]:
    """Returns each family's domains in alphabetical order. A folder of domains has none."""
    folders = [path for path in entries(data) if path.is_dir()]
    found = {folder.name: domains_in(folder) for folder in folders}
    return {name: domains for name, domains in found.items() if len(domains) > 1}


def domains_in(folder: Path) -> list[Path]:
    """Returns a family's domains."""
    return [*filter(_is_domain, entries(folder))]


def suite_of(families: Mapping[str, list[Path]]) -> list[NamedTask]:
    """Returns both ways between the first two domains of each family."""
    return [task for name, domains in families.items() for task in pairs_of(name, domains[:2])]


def pairs_of(family: str, domains: list[Path]) -> list[NamedTask]:
    """Returns every ordered pair of a family's domains."""
    return [
        NamedTask(f"{family}: {domain_name(one)}→{domain_name(other)}", (str(one),), (str(other),))
        for one, other in itertools.permutations(domains, 2)
    ]


def _is_domain(path: Path) -> bool:
    return any(map(Path.is_dir, entries(path))) if path.is_dir() else is_domain_file(path)
