"""Whole runs on two replicas and on two processes, against a run on one."""

import json
import socket
import time

import numpy as np
import pytest
import tensorflow as tf

import fisher_da_tf as fda
from fisher_da_tf.training import devices

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def settings(photos):
    return photos | {"transfer": "coral,mcc", "precision": "float32", "steps": 40}


@pytest.fixture(scope="module")
def alone(settings, tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    fda.train(**settings, workdir=folder)
    return folder


def assert_same_weights(folder, other):
    for name in ("adapted", "source_only"):
        ours, theirs = (np.load(max(f.glob(f"checkpoints/{name}/*"))) for f in (folder, other))
        assert "weights/head/classifier/kernel" in ours
        for key in (key for key in ours if key.startswith(("weights/", "optimizer/"))):
            np.testing.assert_allclose(ours[key], theirs[key], atol=1e-3, rtol=1e-3)


def test_two_replicas_match_one(train, settings, alone, tmp_path):
    assert train("run", settings, cpu_replicas=2)[0]["replicas"] == 2
    assert_same_weights(tmp_path / "run", alone)


def test_two_replicas_tune_a_backbone_as_one_does(train, settings):
    tuned = {"finetune": "all", "steps": 10}
    one, two = (train(str(n), settings, **tuned, cpu_replicas=n)[1] for n in (1, 2))
    one, two = (np.loadtxt(p.splitlines()[1:], delimiter=",", usecols=2) for p in (one, two))
    np.testing.assert_allclose(one, two, atol=1e-4)


def test_two_workers_match_one_after_one_is_killed(start, settings, alone, tmp_path):
    def start_workers():
        with (
            socket.create_server(("127.0.0.1", 0)) as a,
            socket.create_server(("127.0.0.1", 0)) as b,
        ):
            cluster = {"worker": [f"127.0.0.1:{s.getsockname()[1]}" for s in (a, b)]}
        tasks = [{"cluster": cluster, "task": {"type": "worker", "index": i}} for i in (0, 1)]
        flags = {"workdir": tmp_path / "run", "cache_dir": tmp_path / "cache"}
        flags |= settings | {"strategy": "multi_worker"}
        return [start("train", {"TF_CONFIG": json.dumps(task)}, **flags) for task in tasks]

    chief, worker = start_workers()
    while not any(tmp_path.glob("run/checkpoints/adapted/step-*")):
        assert chief.poll() is None, chief.communicate()[0]
        time.sleep(0.01)
    worker.kill()
    printed = chief.communicate(timeout=120)[0]
    assert chief.returncode == 2 and "Start all workers again" in printed, printed

    chief, worker = start_workers()
    printed = [process.communicate(timeout=240)[0] for process in (chief, worker)]
    assert (chief.returncode, worker.returncode) == (0, 0), printed
    assert "Selected" in printed[0] and "Selected" not in printed[1]
    results = json.loads((tmp_path / "run" / "results.json").read_text())
    assert results["replicas"] == 2 and 0 < results["resumed_from_step"] < 40
    assert_same_weights(tmp_path / "run", alone)


@pytest.mark.parametrize(
    ("gpus", "cpu_flags", "policy"),
    [
        ([], {"avx2"}, "float32"),
        ([], {"avx512_bf16"}, "mixed_bfloat16"),
        ([(6, 1)], {"avx512_bf16"}, "float32"),
        ([(8, 6), (7, 5)], set(), "mixed_float16"),
        ([(8, 0)], set(), "mixed_bfloat16"),
    ],
)
def test_auto_precision_follows_the_weakest_device(
    monkeypatch, pretend_cpu, gpus, cpu_flags, policy
):
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda _: gpus)
    details = "get_device_details", lambda gpu: {"compute_capability": gpu}
    monkeypatch.setattr(tf.config.experimental, *details)
    pretend_cpu(cpu_flags)
    assert devices.resolve_precision("auto") == policy


@pytest.mark.parametrize(
    ("cause", "advice"),
    [("OOM when allocating tensor", "--batch_size"), ("logs; No space left on device", "disk")],
)
def test_running_out_of_room_is_explained(cause, advice):
    explaining = devices.explaining_failures(tf.distribute.get_strategy())
    with pytest.raises(fda.UserError, match=advice), explaining:
        raise tf.errors.ResourceExhaustedError(None, None, cause)
