"""Reading YAML as text with line numbers.

YAML's own types are not used: they read `1e-3` as text, `010` as 8 and `no` as false.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

import yaml

from fisher_da_tf.errors import UserError

MAX_BYTES = 64 * 1024
_DESCRIBED = ("classes", "column_types")  # The settings whose items may be `name: text`.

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
        if name in _DESCRIBED and not isinstance(node, yaml.ScalarNode):
            values[name] = line, _described(path, line, node)
            continue
        is_list = isinstance(node, yaml.SequenceNode)
        items = node.value if is_list else [node]
        _check_plain(path, line, items)
        texts = [*map(_text, items)]
        values[name] = line, texts if is_list else texts[0]
    return values


def _described(path: Path, line: int, node: yaml.Node) -> list[str]:
    """Reads a mapping, or a list of names and of such mappings, as `name: description` texts."""
    texts = []
    for item in node.value if isinstance(node, yaml.SequenceNode) else [node]:
        if isinstance(item, yaml.MappingNode):
            for name, own_line, value in _entries(path, item, ""):
                _check_plain(path, own_line, [value])
                texts.append(f"{name}: {value.value}" if _text(value) else name)
        else:
            _check_plain(path, line, [item])
            texts.append(item.value)
    return texts


def _text(node: yaml.Node) -> str:
    return "" if node.tag.endswith(":null") else node.value


def _check_plain(path: Path, line: int, nodes: list[yaml.Node]) -> None:
    known = yaml.SafeLoader.yaml_constructors
    if not all(isinstance(node, yaml.ScalarNode) and node.tag in known for node in nodes):
        raise UserError(f"{path}, line {line}: a setting takes one plain value or a list.")
