import errno

import pytest

from fisher_da_tf.cli.main import main


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"source": ""}, "--source is missing"),
        ({"source": "nowhere"}, "nowhere"),
        ({"fisher": "ratio"}, "--fisher should be one of trace_ratio, trace_difference, none"),
        ({"stpes": 3}, "Did you mean: steps"),
        ({"config": "quick"}, "--config=quick is neither a file nor one of"),
        ({"transfer": "mmd,mcc", "transfer_weight": "1,2,3"}, "--transfer_weight has 3 values"),
        ({"fisher": "none", "prediction": "nearest_center"}, "needs centres"),
        ({"cpu_replicas": 2, "batch_size": 7}, "among 2 replicas. Use --batch_size=8"),
        ({"strategy": "multi_worker"}, "TF_CONFIG"),
        ({"model_class": "json:JSONDecoder"}, "must be a subclass of FisherDA"),
        ({"criterion": "missing.py:Mine"}, "--criterion=missing.py:Mine cannot be imported"),
        ({"target": "empty"}, "empty"),
        ({"backbone": "mlp"}, "The data are images"),
        ({"backbone": "missing.keras"}, "--backbone=missing.keras could not be loaded"),
    ],
)
def test_a_mistake_gives_one_message_and_status_2(run, tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    printed = run("train", 2, **{"config": "demo", "workdir": "run"} | flags)
    *earlier_lines, error = printed.splitlines()
    assert error.startswith("Error: ") and message in error
    assert all(line.startswith(("Source ", "Target ")) for line in earlier_lines)
    assert not (tmp_path / "run" / "run.json").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "--source=my", "photos"], "'photos' belongs to no flag"),
        (["fit"], "'fit' is not a command"),
        (["train", "--source=a", "--source=b"], "Warning: Only the last --source counts, b."),
        (["selftest", "--strategy=multi_worker"], "selftest runs on one machine"),
        (["benchmark", "--workdir=w"], "--data is missing"),
        (["benchmark", "--workdir=w", "--studies=skew,al"], "--studies has 'al'. Use any of"),
        (["benchmark", "--workdir=w", "--methods=dann"], "--methods has 'dann'. Use any of"),
        (["benchmark", "--workdir=w", "--seeds=0,-1"], "--seeds has '-1'. Use whole numbers"),
        (["benchmark", "--workdir=w", "--label_counts=0"], "from 1 to 1,000"),
    ],
)
def test_a_wrong_argument_is_named(capsys, arguments, message):
    assert main(arguments) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (OSError(errno.ENOSPC, "No space left", "run/x"), 2, "Error: run/x: No space left.\n"),
        (KeyboardInterrupt(), 130, "Stopped. Run the same command again to resume.\n"),
    ],
)
def test_a_full_disk_and_ctrl_c_give_no_traceback(run, monkeypatch, error, status, message):
    def fail(values):
        raise error

    monkeypatch.setattr("fisher_da_tf.cli.train.run", fail)
    assert run("train", status) == message
