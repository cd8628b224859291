"""The manual's fenced commands and snippets run. Indented ones need a network or outside data."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from absl import flags

from fisher_da_tf.cli import main
from fisher_da_tf.runs.config_files import load_config

ROOT = Path(__file__).parents[2]
PAGES = {path: path.read_text("utf-8") for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[ROOT / "docs" / page], re.DOTALL)


@pytest.fixture
def run_commands(run, photos, tmp_path, monkeypatch):
    """Runs a page's commands in `tmp_path`, with a small backbone where one would be fetched."""
    monkeypatch.chdir(tmp_path)
    small = {name: photos[name] for name in ("backbone", "bottleneck", "batch_size")}

    def run_commands(page):
        for line in "".join(blocks(page, "sh")).splitlines():
            _, command, *words = shlex.split(line)
            command = command.removesuffix(".py")
            given = dict(word.removeprefix("--").split("=") for word in words)
            given |= small if given.get("source", "run") != "run" else {}
            given |= {"count": 3, "check": 2} if command == "label" else {}
            run(command, **given | ({"steps": 10} if command in ("train", "tune") else {}))
            if command == "label":  # Answers each row by its folder.
                table = Path(given["output"])
                table.write_text(re.sub(r"/(\w+)/(\w+\.jpg),,", r"/\1/\2,\1,", table.read_text()))

    return run_commands


def test_from_training_to_serving(run_commands, photos, tmp_path, capsys):
    shutil.copytree(photos["source"], "catalogue")
    for name in ("camera", "photos", "labelled_photos"):
        shutil.copytree(photos["target"], name)
    shutil.copy("camera/red/0.jpg", "photo.jpg")
    for name, text in zip(("config.yaml", "grid.yaml"), blocks("training.md", "yaml"), strict=True):
        Path(name).write_text(text)
    assert load_config("config.yaml").transfer_weight == (0.3, 1)
    run_commands("training.md")
    run_commands("serving.md")
    run_commands("labels.md")
    assert len(Path("more.csv").read_text().splitlines()) == 11
    run_commands("sources.md")
    assert load_config("tuned/config.yaml") == load_config("search/best.yaml")
    assert len(Path("predictions.csv").read_text().splitlines()) == 61
    exec(*blocks("serving.md", "python"), {})
    assert capsys.readouterr().out == "['red'] (1,) (1, 3)\n"


def test_extending(run_commands, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    Path("mine.py").write_text("\n".join(blocks("extending.md", "python")))
    import mine

    assert np.mean(mine.probabilities.argmax(axis=1) == mine.y) > 0.9
    assert np.mean(np.argmax(mine.taught(mine.x_target), axis=1) == mine.y) > 0.95
    assert {"norm", "meangap", "mcc"} <= mine.logs.keys()
    run_commands("extending.md")
    assert "MeanGap" in Path("runs/mine/report.html").read_text()


def test_every_command_names_flags_that_exist():
    commands = [
        match
        for text in PAGES.values()
        for match in re.findall(r"(?:fisher-da|python) (\w+)(?:\.py)? (--[^`\n]*)", text)
    ]
    assert len(commands) > 15
    for command, rest in commands:
        values = flags.FlagValues()
        main._command(command).define_flags(values)
        assert set(re.findall(r"--(\w+)", rest)) <= {*values, "help"}, (command, rest)


def test_every_link_leads_somewhere():
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            linked = (page.parent / target).resolve() if target else page
            assert linked.exists(), (page.name, target)
            headings = re.findall(r"^#+ (.*)", PAGES.get(linked, ""), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
            assert anchor in ("", *anchors), (page.name, target, anchor)
