"""Whole commands, from the start of Python to its exit."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import workload
from benchmarks.comparison import Timing, row


def start_up(rounds: int) -> Iterator[str]:
    """`--help` against the import of TensorFlow."""
    pairs = [(_time("train.py", "--help"), _time("-c", "import tensorflow")) for _ in range(rounds)]
    yield row("`--help`", "importing TensorFlow", pairs)


def whole_runs(rounds: int) -> Iterator[str]:
    """A cold and a warm default run against the cold run's feature extraction, and its report."""
    cold, warm, report = [], [], []
    for _ in range(rounds):
        cache = tempfile.mkdtemp()
        whole, stages = _train(workload.office31(), cache)
        extraction = Timing(stages["features"], whole.gigabytes)
        cold.append((whole, extraction))
        report.append((Timing(stages["report"], whole.gigabytes), whole))
        warm.append((_train(workload.office31(), cache)[0], extraction))
    yield row("A cold run", "its feature extraction", cold)
    yield row("A warm run", "the same extraction", warm)
    yield row("The report", "the cold run", report)


def scale(_: int) -> Iterator[str]:
    """One cold run against one on ten times the images."""
    larger = Path(tempfile.mkdtemp())
    for domain in ("amazon", "webcam"):
        for path in (workload.office31() / domain).rglob("*.jpg"):
            folder = larger / domain / path.parent.name
            folder.mkdir(parents=True, exist_ok=True)
            for copy in range(10):  # Decoders ignore the last byte, and the cache does not.
                (folder / f"{copy}-{path.name}").write_bytes(path.read_bytes() + bytes([copy]))
    once, tenfold = (_train(data, tempfile.mkdtemp())[0] for data in (workload.office31(), larger))
    yield row("A cold run", "ten times the images", [(once, tenfold)])


def _train(data: Path, cache: str) -> tuple[Timing, dict[str, float]]:
    """Runs amazon→webcam, and returns its timing and the seconds of its stages."""
    folder = Path(tempfile.mkdtemp())
    domains = f"--source={data / 'amazon'}", f"--target={data / 'webcam'}"
    timing = _time("train.py", *domains, f"--workdir={folder}", f"--cache_dir={cache}")
    return timing, json.loads((folder / "results.json").read_text())["timings"]


def _time(*arguments: str) -> Timing:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(arguments)} failed. Its messages are on standard error.")
    return Timing(time.perf_counter() - start, usage.ru_maxrss * 1024e-9)
