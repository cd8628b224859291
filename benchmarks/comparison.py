"""Timing our side and a peer in turn, and the row that this gives."""

import contextlib
import os
import re
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

PEERS_PYTHON = ".venv-bench/bin/python"
HEADER = (
    "| Case | Against | Ours, s | Theirs, s | Theirs / ours (range) | Ours, GB | Theirs, GB |\n"
    "| --- | --- | --- | --- | --- | --- | --- |"
)
_TUNED_MALLOC = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**40)}


class Timing(NamedTuple):
    seconds: float
    gigabytes: float


def row(case: str, peer: str, pairs: Sequence[tuple[Timing, Timing]]) -> str:
    """Returns medians over rounds, each of which is our timing and the peer's."""
    ratios = [theirs.seconds / ours.seconds for ours, theirs in pairs]
    sides = list(zip(*pairs, strict=True))
    cells = [
        *(f"{statistics.median(timing.seconds for timing in side):.2f}" for side in sides),
        f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
        *(f"{max(timing.gigabytes for timing in side):.1f}" for side in sides),
    ]
    return f"| {' | '.join([case, peer, *cells])} |"


def compare(case: str, ours: str, peers: dict[str, str], rounds: int) -> Iterator[str]:
    """Yields a row per peer. Only one peer is alive at a time, as all would not fit in memory."""
    wanted = os.environ.get("PEERS", "")
    peers = {name: peer for name, peer in peers.items() if re.search(wanted, name)}
    with _side(ours) as time_ours:
        for name, peer in peers.items():
            with _side(peer) as time_peer:
                pairs = [(time_ours(), time_peer()) for _ in range(rounds)]
            yield row(case, name, pairs)


@contextlib.contextmanager
def _side(call: str) -> Iterator[Callable[[], Timing]]:
    """Starts and warms up `"module.function argument..."`, and yields a function that times it."""
    is_foreign = call.startswith(("pytorch.", "adapt_library."))
    with subprocess.Popen(
        [PEERS_PYTHON if is_foreign else sys.executable, "-m", "benchmarks.side", *call.split()],
        env=os.environ | (_TUNED_MALLOC if is_foreign else {}),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        assert process.stdin and process.stdout
        requests = process.stdin
        answers = process.stdout

        def read() -> Timing:
            line = answers.readline()
            if not line:
                raise SystemExit(f"{call} failed. Its messages are on standard error.")
            return Timing(*map(float, line.split()))

        def again() -> Timing:
            print(file=requests, flush=True)
            return read()

        read()
        again()  # Some libraries trace or tune on the second call too.
        yield again
