"""Errors, warnings and bold text, in colour on a terminal unless NO_COLOR is set."""

import logging
import sys
from typing import TextIO

from termcolor import colored

from fisher_da_tf.progress import say


def error(text: str) -> None:
    """Writes an error to standard error."""
    say(f"{styled('Error:', 'red', sys.stderr)} {text}")


def warn(text: str) -> None:
    """Writes a warning to standard error."""
    say(f"{styled('Warning:', 'yellow', sys.stderr)} {text}")


def styled(text: str, colour: str | None = None, stream: TextIO | None = None) -> str:
    """Returns bold text if `stream`, by default the standard output, is a terminal."""
    stream = stream or sys.stdout
    if not stream.isatty():
        return text
    return colored(text, colour, attrs=["bold"])


class WarningHandler(logging.Handler):
    """Shows a logger's records as `warn` does."""

    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())
