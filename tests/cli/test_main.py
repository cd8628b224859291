import re
import subprocess
import sys

import pytest

from fisher_da_tf.cli.main import COMMANDS, main
from fisher_da_tf.runs.config import SETTINGS


def test_help_lists_every_setting_without_tensorflow(repository):
    script = (
        "import sys; from fisher_da_tf.cli.main import COMMANDS, main\n"
        "assert main([]) == 0 and not any(main([name, '--help']) for name in COMMANDS)\n"
        "assert 'tensorflow' not in sys.modules"
    )
    text = subprocess.check_output([sys.executable, "-c", script], cwd=repository, text=True)
    assert [name for name in SETTINGS if f"--{name}=" not in text] == []
    assert [name for name in COMMANDS if f"\n  {name} " not in text] == []


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"source": ""}, "--source is missing"),
        ({"source": "nowhere"}, "nowhere"),
        ({"target": "empty"}, "empty"),
        ({"fisher": "ratio"}, "--fisher must be one of trace_ratio, trace_difference, none"),
        ({"stpes": 3}, "Did you mean: steps"),
        ({"config": "quick"}, "--config=quick is neither a file nor one of"),
        ({"transfer": "mmd,mcc", "transfer_weight": "1,2,3"}, "--transfer_weight has 3 values"),
        ({"fisher": "none", "prediction": "nearest_center"}, "needs centres"),
        ({"cpu_replicas": 2, "batch_size": 7}, "among 2 replicas. Use --batch_size=8"),
        ({"strategy": "multi_worker"}, "TF_CONFIG"),
        ({"backbone": "mlp"}, "The data are images"),
        ({"backbone": "missing.keras"}, "--backbone=missing.keras could not be loaded"),
        ({"model_class": "json:JSONDecoder"}, "must be a subclass of FisherDA"),
        ({"criterion": "missing.py:Mine"}, "--criterion=missing.py:Mine cannot be imported"),
    ],
)
def test_a_mistake_gives_one_message_and_status_2(run, tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    error = run("train", 2, **{"config": "demo", "workdir": "run"} | flags)
    *read, error = error.splitlines()
    assert error.startswith("Error: ") and message in error
    assert all(line.startswith(("Source ", "Target ")) for line in read)
    assert not (tmp_path / "run" / "run.json").exists()


def test_a_stray_word_and_an_unknown_command_are_named(capsys):
    assert main(["train", "--source=my", "photos"]) == main(["fit"]) == 2
    error = capsys.readouterr().err
    assert "'photos' belongs to no flag" in error and "'fit' is not a command" in error


def test_help_leads_with_what_a_first_run_needs_and_groups_the_rest(capsys):
    main(["train", "--help"])
    first, *_, last = capsys.readouterr().out.split("\n\n")[2:]
    flags = [re.findall(r"^  --(\w+)", group, re.MULTILINE) for group in (first, last)]
    assert flags[0] == ["source", "target", "workdir", "config", "backbone"]
    assert flags[1] == ["model_class", "criterion", "teacher_class"]


def test_a_second_source_flag_is_warned_of(capsys):
    assert main(["train", "--source=a", "--source=b"]) == 2
    assert "Warning: Only the last --source counts, b." in capsys.readouterr().err


def test_selftest_passes_on_two_replicas_and_can_fail(run, monkeypatch):
    monkeypatch.setattr("fisher_da_tf.commands.train.write_report", lambda *_: None)
    printed = run("selftest", cpu_replicas=2)
    assert printed.count(" passed: ") == 3 and "on 2 replicas" in printed
    failing = [("Export", False, "nothing")]
    monkeypatch.setattr("fisher_da_tf.commands.selftest.selftest", lambda: failing)
    assert "fail at export" in run("selftest", 2)
