"""A run that is stopped, damaged or extended ends as an unbroken one does."""

import errno
import os
import shlex
import shutil
import signal
import time

import numpy as np
import pytest

import fisher_da_tf as fda
from fisher_da_tf.cli.main import main
from fisher_da_tf.runs.folder import RunFolder
from fisher_da_tf.training import devices
from fisher_da_tf.training.watcher import Watcher

pytestmark = pytest.mark.slow

# Dropout, a ramp, random crops, batch statistics and pseudo-labels all have state to restore.
STATEFUL = {"finetune": "all", "batch_norm": "batch", "transfer": "adversarial", "ramp_steps": 20}


@pytest.fixture(scope="module")
def unbroken(photos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    fda.train(**photos, **STATEFUL, workdir=folder)
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_signals_save_first(train, photos, unbroken, monkeypatch):
    signals, advance = {7: signal.SIGINT, 23: signal.SIGTERM}, Watcher.advance

    def advance_and_signal(watcher, step, losses):
        advance(watcher, step, losses)
        if step in signals:
            signal.raise_signal(signals.pop(step))

    monkeypatch.setattr(Watcher, "advance", advance_and_signal)
    with pytest.raises(KeyboardInterrupt):
        train("run", photos, **STATEFUL)
    with pytest.raises(SystemExit, match="143"):
        train("run", photos, **STATEFUL)
    results, predictions = train("run", photos, **STATEFUL)
    assert results["resumed_from_step"] == 23
    assert predictions == (unbroken / "predictions.csv").read_text()


def test_more_steps_extend_a_run_past_a_damaged_checkpoint(
    train, photos, unbroken, tmp_path, caplog
):
    train("run", photos, **STATEFUL, steps=20)
    newest = max((tmp_path / "run" / "checkpoints" / "adapted").iterdir())
    content = bytearray(newest.read_bytes())
    content[len(content) // 2] ^= 1
    newest.write_bytes(content)
    results, predictions = train("run", photos, **STATEFUL)
    assert results["resumed_from_step"] == 10 and f"{newest} is damaged" in caplog.text
    assert predictions == (unbroken / "predictions.csv").read_text()


def test_a_full_disk_leaves_only_whole_files(run, train, photos, unbroken, tmp_path, monkeypatch):
    savez = np.savez

    def fill_up(path, **arrays):
        savez(path, **arrays)
        if arrays["step"] == 20:
            os.truncate(path, 100)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", fill_up)
        assert "No space left" in run("train", 2, workdir=tmp_path / "run", **photos, **STATEFUL)
    assert [path.name for path in tmp_path.rglob("*.npz")] == ["step-000000010.npz"]
    assert train("run", photos, **STATEFUL)[1] == (unbroken / "predictions.csv").read_text()


def test_a_folder_that_is_taken_is_refused_and_left_as_it_is(run, photos, unbroken, tmp_path):
    before, same = contents(unbroken), photos | STATEFUL | {"workdir": unbroken}
    error = run("train", 2, **same | {"seed": 3, "fisher": "none", "target": photos["source"]})
    assert "--fisher was trace_ratio, not none; --seed was 0, not 3; --source or --target" in error
    (tmp_path / "net.keras").write_bytes(photos["backbone"].read_bytes() + b" ")
    assert "--backbone was a file" in run("train", 2, **same | {"backbone": tmp_path / "net.keras"})
    with RunFolder(unbroken).locked():
        assert "in use by another run" in run("train", 2, **same)
    assert "already at step 30" in run("train", 2, **same | {"steps": 5})
    assert contents(unbroken) == before

    (tmp_path / "results.json").write_text("mine")
    assert "holds results.json" in run("train", 2, **same | {"workdir": tmp_path})
    assert (tmp_path / "results.json").read_text() == "mine"


def interrupt(monkeypatch, title, at):
    advance = Watcher.advance

    def advance_and_signal(watcher, step, losses):
        advance(watcher, step, losses)
        if (watcher.title, step) == (title, at):
            monkeypatch.setattr(Watcher, "advance", advance)
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Watcher, "advance", advance_and_signal)
    return pytest.raises(KeyboardInterrupt)


@pytest.mark.parametrize(
    ("title", "step"), [("Source only", 50), ("Adapting", 50), ("Adapting", 120)]
)
def test_a_run_can_be_finished_at_the_step_where_it_was_stopped(
    train, vectors, monkeypatch, title, step
):
    settings = vectors | {"validator": "last", "steps": 140, "checkpoint_every": 70}
    with interrupt(monkeypatch, title, step):
        train("run", settings)
    results, predictions = train("run", settings, steps=step)
    assert results["steps"] == results["selected_step"] == step
    assert predictions == train("unbroken", settings, steps=step)[1]


def test_a_checkpoint_holds_nothing_of_rows_times_classes(train, vectors, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    np.savez(tmp_path / "source.npz", x=rng.normal(size=(90, 8)), y=np.arange(90))
    np.savez(tmp_path / "target.npz", x=rng.normal(size=(701, 8)))
    domains = {name: tmp_path / f"{name}.npz" for name in ("source", "target")}
    with interrupt(monkeypatch, "Adapting", 120):
        train("run", vectors | domains, steps=140, checkpoint_every=70)
    stored = [np.load(path) for path in tmp_path.glob("run/checkpoints/adapted/*")]
    by_row = {x.shape for arrays in stored for x in arrays.values() if 701 in x.shape}
    assert len(stored) == 2 and by_row == {(1, 701)}  # Each checkpoint's classes.


def test_a_run_moves_between_float16_and_other_precisions(train, photos, tmp_path, monkeypatch):
    settings = photos | {"finetune": "all", "checkpoint_every": 2}
    for steps, precision in {2: "mixed_float16", 4: "float32", 6: "mixed_float16"}.items():
        monkeypatch.setattr(devices, "resolve_precision", lambda _, chosen=precision: chosen)
        results, _ = train("run", settings, steps=steps)
        assert (results["resumed_from_step"], results["precision"]) == (steps - 2, precision)
    arrays = np.load(max(tmp_path.glob("run/checkpoints/adapted/*")))
    assert "optimizer/loss_scale" in arrays and arrays["optimizer/iterations"] >= 2


def test_the_advice_of_a_refusal_works_when_pasted(run, photos, tmp_path, capsys):
    def paste(error, after):
        line = error.partition(f"{after}:\n")[2].splitlines()[0]
        assert main(shlex.split(line)[1:]) == 0, capsys.readouterr().err
        return capsys.readouterr().out

    target = shutil.copytree(photos["target"], tmp_path / "Anne's photos")
    flags = photos | {"target": target, "workdir": tmp_path / "my run", "steps": 10}
    run("train", **flags)
    assert "held step 10" in paste(run("train", 2, **flags, seed=1), "To go on with that run")
    config = flags["workdir"] / "config.yaml"
    config.write_text(config.read_text().replace("seed: 0", "seed: 4"))
    error = run("train", 2, config=config, workdir=flags["workdir"])
    assert "held step 10" in paste(error, "To go on with that run")
    shutil.copy(photos["source"] / "red" / "0.jpg", target / "red" / "new.jpg")
    error = run("train", 2, **flags)
    assert "held other examples" in error and "To go on" not in error
    paste(error, "To start a new run")
    assert "new.jpg" in (tmp_path / "my run-2" / "predictions.csv").read_text()


def kill_when(process, folder, pattern, delay):
    """Kills `process` a little after a file appears, and checks that it was still running."""
    while not any(folder.glob(pattern)):
        assert process.poll() is None, process.communicate()[0]
        time.sleep(0.002)
    time.sleep(delay)
    process.kill()
    assert process.wait() == -signal.SIGKILL


def test_killed_at_every_stage(request, run, start, train, photos, write_photos, tmp_path):
    """`--kill-rounds=5` makes twenty kills."""
    target = write_photos(tmp_path / "target", 100, tint=30)
    settings = photos | {"target": target, "transfer": "adversarial,mcc", "steps": 100}
    settings |= {"precision": "float32"}
    # The shared cache holds some of these images, from other places in their batches.
    _, expected = train("unbroken", settings, cache_dir=tmp_path / "cache")
    for seed in range(request.config.getoption("--kill-rounds")):
        rng, folder = np.random.default_rng(seed), tmp_path / str(seed)
        flags = settings | {"workdir": folder / "run", "cache_dir": folder / "cache"}
        stages = {
            "cache/*/f?/*": 0.1,
            f"run/checkpoints/{rng.choice(['adapted', 'source_only'])}/*": 0.3,
            f"run/{rng.choice(['predictions.csv', '.partial-*.keras'])}": 0.01,
        }
        for pattern, longest in stages.items():
            kill_when(start("train", **flags), folder, pattern, rng.uniform(0, longest))
        run("train", **flags)
        assert (folder / "run" / "predictions.csv").read_text() == expected
        assert not list((folder / "run").rglob(".partial-*"))

        export = folder / "export"
        process = start("export", workdir=folder / "run", export_dir=export)
        kill_when(process, export, ".*/", rng.uniform(0, 0.5))
        assert not (export / "1").exists()
        run("export", workdir=folder / "run", export_dir=export)
        run("predict", export_dir=export / "1", input=target, output=folder / "served.csv")
        served = (folder / "served.csv").read_text()
        for ours, theirs in zip(served.splitlines(), expected.splitlines(), strict=True):
            assert ours.split(",")[:2] == theirs.split(",")[:2]
