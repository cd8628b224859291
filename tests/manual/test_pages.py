"""The manual's `sh` and `python` blocks run as they are written, on real backbones."""

import json
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image, ImageFilter
from sklearn.datasets import load_iris

from fisher_da_tf.backbones.presets import PRESETS
from fisher_da_tf.cli import flags, process
from fisher_da_tf.cli.main import COMMANDS, main
from fisher_da_tf.runs.config_files import load_config
from tests.serving import stand_ins

ROOT = Path(__file__).parents[2]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in (ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/**/*.md"))
}
SERVERS = {"rest_client.py": stand_ins.rest_server, "grpc_client.py": stand_ins.grpc_server}
# `selftest` sets devices up, which needs a process of its own. `tests/cli/` gives it one.
HOW_TO = ["judge", "label", "tables", "unknown", "sources", "tune", "serve", "extend", "resume"]
HOW_TO += ["monitor", "add-class"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


def serving_session(signature, **inputs):
    function = tf.saved_model.load(max(Path("serving").glob("[0-9]*"))).signatures[signature]
    outputs = function(**{name: tf.constant(value) for name, value in inputs.items()})
    return {name: value.numpy() for name, value in outputs.items()}


def run_script(script, arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        patch.setattr(sys, "argv", [script, *arguments])
        patch.syspath_prepend((ROOT / script).parent)  # As Python does for a script.
        runpy.run_path(str(ROOT / script), run_name="__main__")


def run_commands(page):
    """Runs them here. It plays the user who answers questions, and the server on a free port."""
    for line in "".join(blocks(page, "sh")).splitlines():
        program, *words = shlex.split(line)
        if program == "fisher-da":
            assert main(words) == 0, line
        elif Path(words[0]).name in SERVERS:
            with SERVERS[Path(words[0]).name](serving_session) as address:
                run_script(words[0], [f"--server={address}", *words[2:]])
        else:
            run_script(words[0], words[1:])
        if words[0] == "label":
            table = Path(words[-1].removeprefix("--output="))
            table.write_text(re.sub(r"/(\w+)/(\w+\.jpg),,", r"/\1/\2,\1,", table.read_text()))


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        exec(*blocks("docs/tutorial.md", "python"), {})
    return folder


@pytest.fixture
def _with_pictures(pictures, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(pictures, tmp_path / "work"))
    monkeypatch.setattr(process, "start_tensorflow", lambda gpus=True: None)


@pytest.mark.slow
@pytest.mark.usefixtures("_with_pictures")
def test_the_tutorial_ends_in_a_served_model_that_is_right(capsys):
    run_commands("docs/tutorial.md")
    printed = capsys.readouterr().out
    assert re.search(r"test_photos/circle/0\.jpg\W+circle", printed)
    rows = np.loadtxt("predictions.csv", str, delimiter=",", skiprows=1)
    assert np.mean([f"/{label}/" in path for path, label, _ in rows]) > 0.85

    run_commands("docs/how-to/names.md")
    assert json.loads(Path("named/results.json").read_text())["target_accuracy"] > 0.85


@pytest.mark.slow
@pytest.mark.usefixtures("_with_pictures")
def test_the_readme_and_the_how_to_pages(monkeypatch, capsys):
    monkeypatch.setattr(flags, "DEFAULT_CONFIG", "fast")  # The page on names runs the default.
    monkeypatch.setitem(PRESETS, "resnet50", PRESETS["resnet18"])  # A quicker stand-in.
    shutil.copytree("test_photos", "new_photos")
    shutil.copytree("test_photos", "labelled_photos")
    shutil.copy("test_photos/circle/0.jpg", "photo.jpg")
    Path("more_classes/ring").mkdir(parents=True)
    for path in sorted(Path("test_photos/circle").iterdir())[:6]:
        Image.open(path).filter(ImageFilter.FIND_EDGES).save(f"more_classes/ring/{path.name}")
    x, y = load_iris(return_X_y=True)
    for name, rows in {"lab": slice(0, None, 2), "field": slice(1, None, 2)}.items():
        table = np.c_[x, np.arange(150) % 7, y][rows]
        np.savetxt(f"{name}.csv", table, "%g", ",", header="a,b,c,d,plot,species", comments="")
    grid, tasks = blocks("docs/how-to/tune.md", "yaml")
    Path("grid.yaml").write_text(grid)
    Path("tasks.yaml").write_text(tasks)
    Path("mine.py").write_text(*blocks("docs/how-to/extend.md", "python"))

    run_commands("README.md")
    for name in HOW_TO:
        run_commands(f"docs/how-to/{name}.md")
    assert len(Path("more.csv").read_text().splitlines()) == 126
    assert load_config("tuned/config.yaml") == load_config("search/best.yaml")
    assert "MeanGap" in Path("mine_run/report.html").read_text()
    capsys.readouterr()
    exec(*blocks("docs/how-to/serve.md", "python"), {})
    assert capsys.readouterr().out.startswith("['circle']")


@pytest.mark.slow
def test_training_in_keras_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks("docs/how-to/keras.md", "python")), names)
    assert np.mean(names["probabilities"].argmax(axis=1) == names["y"]) > 0.9
    assert np.mean(np.argmax(names["taught"](names["x_target"]), axis=1) == names["y"]) > 0.95


@pytest.mark.slow
def test_the_notebook_tutorial_beats_a_plain_classifier(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks("docs/notebook.md", "python")), names)
    plain, adapted = names["accuracies"]
    assert adapted > max(plain, 0.9)
    assert names["labelled"].cultivar.notna().all()


def test_no_page_has_commands_that_no_test_runs():
    with_commands = {Path(page).stem for page in PAGES if blocks(page, "sh")}
    assert with_commands == {"README", "tutorial", "names", "devices", *HOW_TO}


def test_the_config_on_the_settings_page_loads(tmp_path):
    (tmp_path / "mine.yaml").write_text(*blocks("docs/reference/settings.md", "yaml"))
    assert load_config(str(tmp_path / "mine.yaml")).transfer_weight == (0.3, 1)


@pytest.mark.parametrize("command", COMMANDS)
def test_the_manual_names_only_flags_that_exist(command, capsys):
    main([command, "--helpfull"])
    known = {"help", *re.findall(r"--(\w+)", capsys.readouterr().out)}
    for page, text in PAGES.items():
        for rest in re.findall(rf"fisher-da {command} (--(?:\\\n|[^`\n])*)", text):
            assert set(re.findall(r"--(\w+)", rest)) <= known, (page, rest)


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        linked = ((ROOT / page).parent / target).resolve() if target else ROOT / page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings]
            assert anchor in anchors, (target, anchor)
