"""Progress bars that also suit a log file."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(title: str | None, unit: str, **options: Any) -> tqdm:
    """Returns a bar with the time left, hidden if it has no `title`. Logs get a line in 10 s."""
    interval = 0.2 if sys.stderr.isatty() else 10
    return tqdm(desc=title, unit=unit, disable=title is None, mininterval=interval, **options)


def say(*lines: str) -> None:
    """Writes lines where the bars go, without tearing one."""
    tqdm.write("\n".join(lines), sys.stderr)
