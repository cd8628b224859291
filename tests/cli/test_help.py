import re
import shlex
import subprocess
import sys

import pytest
from absl import flags

from fisher_da_tf.cli import train
from fisher_da_tf.cli.help import command_help
from fisher_da_tf.cli.main import COMMANDS, main
from fisher_da_tf.runs.config import SETTINGS


@pytest.fixture
def printed(capsys):
    def printed(*arguments):
        assert main(arguments) == 0
        return capsys.readouterr().out

    return printed


def listed_flags(text):
    return re.findall(r"^  --(\w+)=", text, re.MULTILINE)


@pytest.mark.parametrize("arguments", [[], ["--help"], ["-h"]])
def test_the_overview_lists_every_command(printed, arguments):
    assert re.findall(r"^  (\w+) ", printed(*arguments), re.MULTILINE) == list(COMMANDS)


@pytest.mark.parametrize("command", ["train", "tune", "benchmark"])
def test_help_shows_a_dozen_flags_and_counts_those_that_helpfull_adds(printed, command):
    text = printed(command, "--help")
    common = listed_flags(text)
    everything = listed_flags(printed(command, "--helpfull"))
    assert "workdir" in common and len(common) <= 12
    assert set(common) < set(everything)
    assert f"{command} --helpfull` for the other {len(everything) - len(common)} flags" in text


@pytest.mark.parametrize("command", ["train", "tune"])
def test_helpfull_shows_each_setting_once(printed, command):
    text = printed(command, "--helpfull")
    names = listed_flags(text)
    assert len(names) == len(set(names))
    assert {*SETTINGS, "config", "model_class"} <= set(names)


def test_helpfull_shows_a_new_flag_that_no_section_names():
    values = flags.FlagValues()
    train.define_flags(values)
    flags.DEFINE_integer("novelty", 3, "A new flag.", flag_values=values)
    text = command_help("train", "", values, full=True)
    assert "  --novelty=3\n      A new flag." in text.partition("Other flags:")[2]


@pytest.mark.parametrize("command", COMMANDS)
def test_the_usage_and_the_example_use_flags_that_help_explains(printed, command):
    text = printed(command, "--help")
    usage, example = re.findall(r"^  fisher-da .*", text, re.MULTILINE)
    assert shlex.split(example)[1] == command
    assert set(re.findall(r"--(\w+)=", usage + example)) <= set(listed_flags(text))


def test_help_is_given_whatever_else_is_on_the_line(printed):
    assert printed("train", "--stpes=3", "--help") == printed("train", "--help")


def test_descriptions_fit_a_narrow_terminal(printed, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    descriptions = re.findall(r"^ {6}.*", printed("train", "--helpfull"), re.MULTILINE)
    assert 50 < max(map(len, descriptions)) <= 60


@pytest.mark.slow
def test_help_does_not_import_tensorflow(repository):
    script = (
        "import sys; from fisher_da_tf.cli.main import COMMANDS, main\n"
        "assert main([]) == 0 and not any(main([name, '--helpfull']) for name in COMMANDS)\n"
        "print('tensorflow' in sys.modules)"
    )
    text = subprocess.check_output([sys.executable, "-c", script], cwd=repository, text=True)
    assert text.endswith("\nFalse\n")


@pytest.mark.slow
@pytest.mark.parametrize("command", ["train", "export"])
def test_a_script_gives_the_help_of_its_command(printed, repository, monkeypatch, command):
    monkeypatch.setenv("COLUMNS", "80")
    arguments = [sys.executable, f"{command}.py", "--help"]
    text = subprocess.check_output(arguments, cwd=repository, text=True)
    assert text == printed(command, "--help")
