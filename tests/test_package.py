import ast
import doctest
import importlib
import subprocess
import sys
import tempfile
from pathlib import Path

import keras
import numpy as np
import pytest

import fisher_da_tf as fda

PACKAGE = Path(fda.__file__).parent
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path.read_text("utf-8")
    for path in sorted(PACKAGE.rglob("*.py"))
}
# A module imports only from its own level and those before it.
LEVELS = [
    {"core", "errors", "files", "progress"},
    {"data", "backbones", "selection", "serving", "report"},
    {"workflows"},
    {"cli", "__main__"},
]
PUBLIC = """
    FisherDA Batch pair_domains train export_saved_model UserError PaperSGD InversePowerDecay
    FisherCenters GradientReversal TransferCriterion Adversarial CDAN CORAL DAN JAN MADA MCC MMD
    within_scatter between_scatter trace_ratio trace_difference entropy mmd joint_mmd coral
    class_confusion
""".split()  # noqa: SIM905


def imports(module):
    """Yields each imported name as a list of its parts, also from inside functions."""
    for node in ast.walk(ast.parse(MODULES[module])):
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = node.module.split(".") if isinstance(node, ast.ImportFrom) else []
            yield from ([*start, *alias.name.split(".")] for alias in node.names)


def test_imports_point_one_way():
    level = {room: index for index, rooms in enumerate(LEVELS) for room in rooms}
    wrong = []
    for module in MODULES.keys() - {"fisher_da_tf.__init__"}:
        room = module.split(".")[1]
        for top, inner, *_ in ([*parts, ""] for parts in imports(module)):
            if top == "fisher_da_tf":
                # A public name could come from anywhere.
                goes_up = inner and level.get(inner, level["cli"]) > level[room]
                is_wrong = goes_up or (room == "core" and inner != "core")
            elif room == "core":
                is_wrong = top not in {"keras", "tensorflow", *sys.stdlib_module_names}
            else:
                is_wrong = (top, inner) == ("absl", "flags") and room != "cli"
            if is_wrong or (top, inner) == ("keras", "src"):
                wrong.append(f"{module} imports {top}.{inner}")
    assert not wrong


def test_the_public_names_exist_and_are_documented(repository):
    assert fda.__all__ == sorted(PUBLIC)
    manual = (repository / "docs" / "extending.md").read_text("utf-8")
    assert [name for name in PUBLIC if not getattr(fda, name).__doc__] == []
    assert [name for name in PUBLIC if f"`{name}" not in manual] == []
    assert not hasattr(fda, "Head")


def test_importing_the_package_leaves_tensorflow_unloaded_until_keras_needs_our_classes(repository):
    script = (
        "import sys, fisher_da_tf; assert 'tensorflow' not in sys.modules\n"
        "import tensorflow, keras; assert keras.saving.get_registered_object('fisher_da_tf>Views')"
    )
    subprocess.run([sys.executable, "-c", script], cwd=repository, check=True)


@pytest.mark.parametrize("name", [name for name, text in MODULES.items() if ">>> " in text])
def test_docstring_examples_run(name):
    names = {"np": np, "keras": keras, "fda": fda, "tempfile": tempfile}
    names |= {public: getattr(fda, public) for public in fda.__all__}
    results = doctest.testmod(importlib.import_module(name), extraglobs=names, verbose=False)
    assert results.attempted and not results.failed
