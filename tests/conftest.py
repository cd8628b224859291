"""What all tests share: two logical CPUs, a cache of their own, and the optional real data."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from fisher_da_tf.cli import process
from fisher_da_tf.cli.main import main

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["NO_GCE_CHECK"] = "true"
process.choose_kernels()  # As the commands do, whose results tests compare with their own.

import tensorflow as tf  # noqa: E402

tf.config.set_visible_devices([], "GPU")
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)


def pytest_addoption(parser):
    parser.addoption("--kill-rounds", type=int, default=1, help="Each kills a run four times.")


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).parents[1]


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Keeps features out of the user's cache, and leaves downloaded models where they are."""
    os.environ.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def run(capsys, monkeypatch):
    """Runs a command, checks its exit status, and returns what it printed."""
    monkeypatch.setattr(process, "start_tensorflow", lambda gpus=True: None)

    def run(command, status=0, **flags):
        found = main([command, *(f"--{name}={value}" for name, value in flags.items())])
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed.err if status else printed.out

    return run


@pytest.fixture
def pretend_cpu(monkeypatch):
    """Gives this machine's CPU other instruction sets."""

    def pretend_cpu(flags):
        monkeypatch.setattr("fisher_da_tf.core.workarounds.cpu_flags", lambda: flags)

    return pretend_cpu


@pytest.fixture
def start(repository):
    """Starts a command in a process of its own, which does not outlive the test."""
    started = []

    def start(command, environment=None, **flags):
        arguments = [f"--{name}={value}" for name, value in flags.items()]
        started.append(
            subprocess.Popen(
                [sys.executable, repository / f"{command}.py", *arguments],
                env=os.environ | (environment or {}),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
        )
        return started[-1]

    yield start
    for child in started:
        with child:
            child.kill()
