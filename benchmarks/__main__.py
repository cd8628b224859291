"""Prints a Markdown table of the chosen cases. The sides' own messages go to standard error."""

import argparse
import os
import tempfile
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks import commands, comparison, workload


def _steps(statistics: str, rounds: int) -> Iterator[str]:
    peers = {
        "stock Keras": f"stock.step {statistics}",
        "PyTorch": f"pytorch.step {statistics} eager",
        "PyTorch, compiled": f"pytorch.step {statistics} compiled",
        "a matrix product": "pytorch.peak",
    }
    case = f"Step, {statistics} statistics"
    return comparison.compare(case, f"ours.step {statistics}", peers, rounds)


def _features(backbone: str, kind: str, rounds: int) -> Iterator[str]:
    """PyTorch runs each network as it was published, so the default meets the stock SigLIP 2."""
    peers = {
        "PyTorch": f"pytorch.features {backbone} {kind} eager",
        "PyTorch, compiled": f"pytorch.features {backbone} {kind} compiled",
    }
    if not backbone.startswith("siglip") and kind == "office31":
        peers = {"stock KerasHub": f"stock.features {backbone}", **peers}
    case = f"Features, `{backbone}`" + (", 12 megapixels" if kind == "large" else "")
    return comparison.compare(case, f"ours.features {backbone} {kind}", peers, rounds)


def _head(rounds: int) -> Iterator[str]:
    case = f"{workload.HEAD_STEPS} steps on features"
    return comparison.compare(case, "ours.head", {"`adapt`": "adapt_library.head"}, rounds)


def _table(rounds: int) -> Iterator[str]:
    peers = {"`pandas.read_csv`": "tables.pandas_alone"}
    return comparison.compare("Reading a million rows", "tables.ours", peers, rounds)


def _judging(rounds: int) -> Iterator[str]:
    small, large = (f"judging.suspects_and_threshold {count}" for count in (20_000, 200_000))
    case = "Suspects and a threshold for 20,000 rows"
    return comparison.compare(case, small, {"for 200,000": large}, rounds)


def _export(batch: int, rounds: int) -> Iterator[str]:
    peers = {"stock Keras": f"stock.export {batch}"}
    return comparison.compare(f"Export, batch {batch}", f"ours.export {batch}", peers, rounds)


def _quantized(format: str, rounds: int) -> Iterator[str]:
    peers = {"our SavedModel": "ours.export 1"}
    return comparison.compare(f"8 bits, `{format}`", f"ours.quantized {format}", peers, rounds)


CASES: dict[str, Callable[[int], Iterator[str]]] = {
    **{f"step_{name}": partial(_steps, name) for name in ("batch", "frozen")},
    **{x: partial(_features, x, "office31") for x in ("siglip2_quick", "resnet50", "dinov2_small")},
    "siglip2_base": partial(_features, "siglip2_base", "few"),
    "large_photos": partial(_features, "resnet50", "large"),
    "head": _head,
    "table": _table,
    **{f"export_{batch}": partial(_export, batch) for batch in (1, 32)},
    **{f"int8_{format}": partial(_quantized, format) for format in ("onnx", "litert")},
    "export_memory": commands.export_memory,
    "help": commands.start_up,
    "warm": commands.warm_run,
    "small_table": commands.small_table,
    "runs": commands.whole_runs,
    "monitor": commands.monitoring,
    "judging": _judging,
    "scale": commands.scale,
    "vectors": commands.many_vectors,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if "OFFICE31" not in os.environ or not (workload.office31() / "amazon").is_dir():
        parser.error("Set OFFICE31 to the folder that holds amazon, dslr and webcam.")
    print(comparison.HEADER, flush=True)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", f"{folder}/torch")
        tempfile.tempdir = os.environ["TMPDIR"] = folder  # Every side's files go with it.
        for case in arguments.cases:
            for line in CASES[case](arguments.rounds):
                print(line, flush=True)


if __name__ == "__main__":
    main()
