"""The report's commands name the run where it is, wherever it is copied."""

import html
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from fisher_da_tf.report.page import write_report
from fisher_da_tf.runs.shell import command

ODD_NAME = """my  "copy" <b>&amp; it's $(true) #1 ?50% 自転車"""
READ_COMMANDS = """
all("details").forEach(details => details.open = true);
return [...all("pre"), ...all("#where-to-run")].map(element => {
  window.getSelection().selectAllChildren(element);
  return window.getSelection().toString();
});
"""


@pytest.fixture
def write_run(make_summary, tmp_path, monkeypatch):
    """Writes a report with the three commands of the run in `folder`."""
    monkeypatch.chdir(tmp_path)

    def write(folder):
        criterion = f"{tmp_path}/my code.py:Gap"
        commands = {
            "export": command("export", {"workdir": folder, "criterion": criterion}),
            "check": command(
                "label", {"workdir": folder, "count": 50, "output": folder / "ask.csv"}
            ),
            "retrain": command(
                "train", {"config": folder / "config.yaml", "workdir": tmp_path / "run-2"}
            ),
        }
        write_report(folder / "report.html", make_summary(commands=commands))

    return write


def static_commands(report):
    blocks = re.findall("<pre.*?</pre>", report.read_text("utf-8"), re.DOTALL)
    return [html.unescape(re.sub("<[^>]*>", "", block)) for block in blocks]


def shell_words(line):
    """Returns the arguments that a real shell makes of `line`."""
    printed = subprocess.check_output(["sh", "-c", f"printf '%s\\0' {line}"], encoding="utf-8")
    return printed.split("\0")[:-1]


@pytest.mark.parametrize("folder", ["run", ".", "{tmp_path}/run", ODD_NAME])
def test_without_scripts_the_commands_are_relative_to_the_run(write_run, tmp_path, folder):
    folder = Path(folder.format(tmp_path=tmp_path))
    if folder.name:
        criterion = shlex.quote(f"{tmp_path}/my code.py:Gap")
        new_run = "../run-2"
    else:  # The run's folder is the working directory, and holds both.
        criterion = "'my code.py:Gap'"
        new_run = "run-2"
    write_run(folder)
    assert static_commands(folder / "report.html") == [
        f"fisher-da export --workdir=. --criterion={criterion}",
        "fisher-da label --workdir=. --count=50 --output=ask.csv",
        f"fisher-da train --config=config.yaml --workdir={new_run}",
    ]
    assert "Run the commands in the run’s folder" in (folder / "report.html").read_text("utf-8")


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="It needs a POSIX shell.")
@pytest.mark.parametrize(("name", "new_run"), [(ODD_NAME, "run-2"), ("run-2", "run-2-2")])
def test_a_copied_report_names_the_copy(write_run, browse, tmp_path, name, new_run):
    write_run(tmp_path / "run")
    copy = shutil.copytree(tmp_path / "run", tmp_path / "elsewhere" / name)
    *lines, note = browse(copy / "report.html", READ_COMMANDS).phone.probed
    assert [shell_words(line)[1:] for line in lines] == [
        ["export", f"--workdir={copy}", f"--criterion={tmp_path}/my code.py:Gap"],
        ["label", f"--workdir={copy}", "--count=50", f"--output={copy}/ask.csv"],
        ["train", f"--config={copy}/config.yaml", f"--workdir={copy.parent / new_run}"],
    ]
    assert note == "The paths assume that this page is in the run’s folder."
