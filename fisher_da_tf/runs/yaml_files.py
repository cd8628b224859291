"""Reading YAML as text with line numbers.

YAML's own types are not used: they read `1e-3` as text, `010` as 8 and `no` as false.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

import yaml

from fisher_da_tf.errors import UserError

MAX_BYTES = 64 * 1024

# Each key's line and its value as written, as text or a list of texts.
Lines: TypeAlias = dict[str, tuple[int, str | list[str]]]


def read_mapping(path: Path) -> Lines:
    """Reads a file of `setting: value` lines."""
    return _lines(path, _compose(path), f"{path} must hold lines of the form `setting: value`.")


def read_sections(path: Path) -> dict[str, tuple[int, Lines]]:
    """Reads a file of names, each with such lines indented below it, and gives each name's line."""
    wanted = "must hold names, each with `setting: value` lines indented below it."
    return {
        name: (line, _lines(path, node, f"{path}, line {line}: the file {wanted}"))
        for name, line, node in _entries(path, _compose(path), f"{path} {wanted}")
    }


def _compose(path: Path) -> yaml.Node | None:
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is larger than {MAX_BYTES // 1024} KB: it is no config.")
    try:
        return yaml.compose(path.read_bytes(), yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        problem = " ".join(str(error).replace('in "<byte string>", ', "at ").split())
        raise UserError(f"{path} is not valid YAML in UTF-8: {problem}") from error


def _entries(
    path: Path, root: yaml.Node | None, complaint: str
) -> Iterator[tuple[str, int, yaml.Node]]:
    if root is None or root.tag.endswith(":null"):
        return
    if not isinstance(root, yaml.MappingNode):
        raise UserError(complaint)
    seen = set()
    for key, node in root.value:
        line = key.start_mark.line + 1
        if key.tag.endswith(":merge"):
            raise UserError(f"{path}, line {line}: << is not read. Write each setting out.")
        _check_plain(path, line, [key])
        if key.value in seen:
            raise UserError(f"{path}, line {line}: {key.value} is set twice. Keep one.")
        seen.add(key.value)
        yield key.value, line, node


def _lines(path: Path, root: yaml.Node | None, complaint: str) -> Lines:
    values: Lines = {}
    for name, line, node in _entries(path, root, complaint):
        is_list = isinstance(node, yaml.SequenceNode)
        items = node.value if is_list else [node]
        _check_plain(path, line, items)
        texts = ["" if item.tag.endswith(":null") else item.value for item in items]
        values[name] = line, texts if is_list else texts[0]
    return values


def _check_plain(path: Path, line: int, nodes: list[yaml.Node]) -> None:
    known = yaml.SafeLoader.yaml_constructors
    if not all(isinstance(node, yaml.ScalarNode) and node.tag in known for node in nodes):
        raise UserError(f"{path}, line {line}: a setting takes one plain value or a list.")
