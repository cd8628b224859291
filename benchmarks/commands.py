"""Whole commands, from the start of Python to its exit."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import workload
from benchmarks.comparison import Timing, row

_COMMAND = "import sys; from fisher_da_tf.cli.main import main; sys.exit(main())"
_FOREST = """
import sys, pandas, sklearn.ensemble
source, target = map(pandas.read_csv, sys.argv[1:])
labels = source.pop("label")
sklearn.ensemble.RandomForestClassifier().fit(source, labels).predict(target)
"""


def start_up(rounds: int) -> Iterator[str]:
    """`--help` against the import of TensorFlow."""
    pairs = [(_time("train.py", "--help"), _time("-c", "import tensorflow")) for _ in range(rounds)]
    yield row("`--help`", "importing TensorFlow", pairs)


def warm_run(rounds: int) -> Iterator[str]:
    """A default run with every feature cached against the import of TensorFlow."""
    cache = tempfile.mkdtemp()
    _train(workload.office31(), cache)
    pairs = [
        (_train(workload.office31(), cache)[0], _time("-c", "import tensorflow"))
        for _ in range(rounds)
    ]
    yield row("A warm run", "importing TensorFlow", pairs)


def small_table(rounds: int) -> Iterator[str]:
    """A default run on two made-up tables of 1,000 rows against a script with a random forest."""
    x, y = workload.rows(2000)
    frame = pd.DataFrame(x).add_prefix("x")
    source, target = (Path(tempfile.mkdtemp(), name) for name in ("source.csv", "target.csv"))
    frame.assign(label=y)[:1000].to_csv(source, index=False)
    frame[1000:].to_csv(target, index=False)
    pairs = []
    for _ in range(rounds):
        ours = _run(f"--source={source}", f"--target={target}")[0]
        pairs.append((ours, _time("-c", _FOREST, str(source), str(target))))
    yield row("A small table", "scikit-learn", pairs)


def whole_runs(rounds: int) -> Iterator[str]:
    """A cold default run against its own feature extraction."""
    pairs = []
    for _ in range(rounds):
        whole, stages = _train(workload.office31(), tempfile.mkdtemp())
        pairs.append((whole, Timing(stages["features"], whole.gigabytes)))
    yield row("A cold run", "its feature extraction", pairs)


def export_memory(_: int) -> Iterator[str]:
    """The default model's export to ONNX in 8 bits, against the small run that made it."""
    folder = Path(tempfile.mkdtemp())
    listed = _list_photos(folder)
    workdir = f"--workdir={folder / 'run'}"
    run = _time("train.py", f"--source={listed}", f"--target={listed}", workdir)
    export = _time("export.py", workdir, "--format=onnx", "--quantize=int8")
    yield row("An 8-bit ONNX export", "its run", [(export, run)])


def many_vectors(_: int) -> Iterator[str]:
    """A default run on a target of 20,000 made-up vectors against one on 200,000."""
    rng = np.random.default_rng(0)
    folder = Path(tempfile.mkdtemp())
    means = rng.normal(0, 0.2, (workload.CLASSES, 512))
    shift = rng.normal(0, 0.3, 512)

    def save(count: int, offset: np.ndarray | float) -> Path:
        y = rng.integers(len(means), size=count)
        x = rng.standard_normal((count, 512), "float32") + (means + offset).astype("float32")[y]
        np.savez(path := folder / f"{count}.npz", x=x, y=y)
        return path

    def without_start_up(count: int) -> Timing:
        whole, stages = _run(
            "--backbone=mlp", f"--source={source}", f"--target={save(count, shift)}"
        )
        return Timing(stages["total"], whole.gigabytes)

    source = save(5000, 0)
    pair = without_start_up(20_000), without_start_up(200_000)
    yield row("A run on 20,000 vectors", "one on 200,000", [pair])


def monitoring(rounds: int) -> Iterator[str]:
    """`predict` against `monitor` on photos and on rows, and each command on ten times the rows."""
    folder = Path(tempfile.mkdtemp())
    for count in (2000, 5000, 20_000, 200_000):
        x, y = workload.rows(count)
        np.savez(folder / f"{count}.npz", x=x, y=y)
    photos = _list_photos(folder)
    rows = {count: folder / f"{count}.npz" for count in (20_000, 200_000)}
    runs = {"rows": (folder / "2000.npz", folder / "5000.npz"), "photos": (photos, photos)}
    for run, (source, target) in runs.items():
        _time("train.py", f"--source={source}", f"--target={target}", f"--workdir={folder / run}")

    def command(name: str, run: str, batch: Path) -> Timing:
        output = Path(tempfile.mkdtemp(), "out" if name == "monitor" else "out.csv")
        flags = f"--workdir={folder / run}", f"--input={batch}", f"--output={output}"
        return _time("-c", _COMMAND, name, *flags)

    for run, batch in {"rows": rows[20_000], "photos": photos}.items():
        pairs = [
            (command("predict", run, batch), command("monitor", run, batch)) for _ in range(rounds)
        ]
        yield row(f"`predict` on {run}", "`monitor`", pairs)
    for name in ("monitor", "label"):
        small, large = (command(name, "rows", batch) for batch in rows.values())
        yield row(f"`{name}` on 20,000 rows", "on 200,000", [(small, large)])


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


def _list_photos(folder: Path) -> Path:
    listed = folder / "photos.txt"
    listed.write_text("".join(f"{path} {path.parent.name}\n" for path in workload.photos("few")))
    return listed


def _train(data: Path, cache: str) -> tuple[Timing, dict[str, float]]:
    return _run(
        f"--source={data / 'amazon'}", f"--target={data / 'webcam'}", f"--cache_dir={cache}"
    )


def _run(*flags: str) -> tuple[Timing, dict[str, float]]:
    """Trains, and returns the command's timing and the seconds of its stages."""
    folder = Path(tempfile.mkdtemp())
    timing = _time("train.py", *flags, f"--workdir={folder}")
    return timing, json.loads((folder / "results.json").read_text())["timings"]


def _time(*arguments: str) -> Timing:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(arguments)} failed. Its messages are on standard error.")
    return Timing(time.perf_counter() - start, usage.ru_maxrss * 1024e-9)
