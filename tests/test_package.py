import ast
import doctest
import functools
import importlib
import inspect
import re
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
PUBLIC = """
    FisherDA Batch pair_domains train export_saved_model UserError PaperSGD InversePowerDecay
    FisherCenters GradientReversal TransferCriterion Adversarial CDAN CORAL DAN JAN MADA MCC MMD
    within_scatter between_scatter trace_ratio trace_difference entropy mmd joint_mmd coral
    class_confusion Teacher Lesson Examples Discriminant Committee Guided label load Classifier
    Predictions AdaptiveClassifier
""".split()  # noqa: SIM905


@functools.cache
def imports(module):
    """Returns each imported name as a list of its parts, also from inside functions."""
    found = []
    for node in ast.walk(ast.parse(MODULES[module])):
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = node.module.split(".") if isinstance(node, ast.ImportFrom) else []
            found += [[*start, *alias.name.split(".")] for alias in node.names]
    return found


def importers(name):
    """Returns the modules that import a module or a name from it, without the package's name."""
    wanted = name.split(".")
    found = (m for m in MODULES if any(parts[: len(wanted)] == wanted for parts in imports(m)))
    return {module.removeprefix("fisher_da_tf.") for module in found}


def test_packages_import_exactly_what_the_manual_says_and_only_downwards(repository):
    manual = (repository / "docs" / "code.md").read_text("utf-8")
    rows = re.findall(r"^\| `(\w+)/` \|.*\|(.*)\|$", manual, re.MULTILINE)
    claimed = {package: set(re.findall(r"\w+", used)) for package, used in rows}
    found = {module.split(".")[1]: set() for module in MODULES if module.count(".") > 1}
    for package in found:
        for module in importers(f"fisher_da_tf.{package}"):
            found.get(module.split(".")[0], set()).update({package} - {module.split(".")[0]})
    assert found == claimed
    order = list(claimed)
    assert all(claimed[package] <= {*order[index:]} for index, package in enumerate(order))
    # A public name could come from any package.
    assert {m for name in PUBLIC for m in importers(f"fisher_da_tf.{name}")} == {"cli.flags"}


def test_the_core_needs_only_keras_and_tensorflow():
    used = {tuple(x[:2]) for m in MODULES if m.split(".")[1] == "core" for x in imports(m)}
    outside = {x[0] for x in used - {("fisher_da_tf", "core")}} - sys.stdlib_module_names
    assert outside == {"keras", "numpy", "tensorflow"}
    assert not importers("keras.src")


def test_flags_the_config_and_scoring_labels_stay_where_the_manual_says():
    assert {module.split(".")[0] for module in importers("absl.flags")} == {"cli"}
    knowers = importers("fisher_da_tf.runs.config.Config")
    assert {module.split(".")[0] for module in knowers} == {"commands", "runs"}
    scorers = importers("fisher_da_tf.assessment.truth.Truth")
    assert {module.split(".")[0] for module in scorers} == {"commands"}


def test_adaptation_and_assessment_need_no_tensorflow():
    users = importers("keras") | importers("tensorflow")
    assert not {module.split(".")[0] for module in users} & {"adaptation", "assessment"}


def test_the_public_names_are_those_of_the_reference(repository):
    reference = (repository / "docs" / "reference" / "api.md").read_text("utf-8")
    assert sorted(re.findall(r"::: fisher_da_tf\.(\w+)", reference)) == sorted(PUBLIC)
    assert sorted(fda.__all__) == sorted(PUBLIC)
    assert f"## {fda.__version__}\n" in (repository / "CHANGELOG.md").read_text("utf-8")


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_explains_its_arguments_and_has_an_example(name):
    public = getattr(fda, name)
    assert ">>> " in public.__doc__
    if name != "UserError":
        parameters = inspect.signature(public).parameters.keys() - {"kwargs"}
        if name == "AdaptiveClassifier":  # Its signature lists every setting, for `get_params`.
            parameters = {"config", "verbose", "settings"}
        for parameter in parameters:
            assert re.search(rf"^\s+\**{parameter}: ", public.__doc__, re.MULTILINE), parameter


@pytest.mark.slow
def test_importing_the_package_leaves_tensorflow_unloaded_until_keras_needs_our_classes(repository):
    script = (
        "import sys, fisher_da_tf; assert 'tensorflow' not in sys.modules\n"
        "import tensorflow, keras; assert keras.saving.get_registered_object('fisher_da_tf>Views')"
    )
    subprocess.run([sys.executable, "-c", script], cwd=repository, check=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, text in MODULES.items() if ">>> " in text])
def test_docstring_examples_run(name):
    names = {"np": np, "keras": keras, "fda": fda, "tempfile": tempfile}
    names |= {public: getattr(fda, public) for public in fda.__all__}
    results = doctest.testmod(importlib.import_module(name), extraglobs=names, verbose=False)
    assert results.attempted and not results.failed
