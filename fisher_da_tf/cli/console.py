"""Lines that stand out from progress. They are in colour on a terminal, unless NO_COLOR is set."""

import logging
import sys
from typing import TextIO

from termcolor import colored

from fisher_da_tf.progress import say


def error(text: str) -> None:
    """Says why a command has stopped."""
    say(f"{styled('Error:', 'red', sys.stderr)} {text}")


def warn(text: str) -> None:
    """Says what may be wrong."""
    say(f"{styled('Warning:', 'yellow', sys.stderr)} {text}")


def styled(text: str, colour: str | None = None, stream: TextIO | None = None) -> str:
    """Returns bold text if `stream`, by default the standard output, is a terminal."""
    return colored(text, colour, attrs=["bold"]) if (stream or sys.stdout).isatty() else text


class Warnings(logging.Handler):
    """Shows a logger's records as `warn` does."""

    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())
