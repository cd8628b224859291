"""Showing a training loop's progress, and stopping it cleanly on a signal."""

import contextlib
import signal
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path

import tensorflow as tf

from fisher_da_tf.progress import progress_bar


class Watcher:
    """Watches one loop.

    Args:
        title: What the progress bar is called, or `None` for no bar.
        log_dir: Where TensorBoard's curves go, if anywhere.
        defers_signals: Whether Ctrl-C and SIGTERM wait until the loop has saved its state.
            A second signal does not wait.
    """

    def __init__(
        self, title: str | None = None, log_dir: Path | None = None, defers_signals: bool = False
    ) -> None:
        self.title = title
        self.log_dir = log_dir
        self.defers_signals = (
            defers_signals and threading.current_thread() is threading.main_thread()
        )
        self.interrupted = 0

    @contextlib.contextmanager
    def watching(self, step: int, steps: int) -> Iterator[None]:
        """Covers a loop from `step` to at most `steps`."""
        with contextlib.ExitStack() as stack:
            self._bar = stack.enter_context(
                progress_bar(self.title, "step", total=steps, initial=step, smoothing=0.05)
            )
            self._writer = tf.summary.create_noop_writer()
            if self.log_dir:
                self._writer = tf.summary.create_file_writer(str(self.log_dir))
                stack.callback(self._writer.close)
            if self.defers_signals:
                for number in (signal.SIGINT, signal.SIGTERM):
                    stack.callback(signal.signal, number, signal.signal(number, self._on_signal))
            yield

    def start_steps(self) -> None:
        """Leaves the time since the last step out of the time left."""
        self._bar.unpause()

    def advance(self, step: int, losses: Mapping[str, float]) -> None:
        """Moves the bar."""
        self._bar.set_postfix(loss=f"{sum(losses.values()):.3f}", refresh=False)
        self._bar.update(step - self._bar.n)

    def checkpoint(self, step: int, losses: Mapping[str, float], score: float) -> None:
        """Adds a point to each curve."""
        with self._writer.as_default(step):
            for name, value in losses.items():
                tf.summary.scalar(f"loss/{name}", value)
            tf.summary.scalar("validator", score)
        self._writer.flush()

    def raise_if_interrupted(self) -> None:
        """Acts on a signal that has waited."""
        if self.interrupted == signal.SIGINT:
            raise KeyboardInterrupt
        if self.interrupted:
            raise SystemExit(128 + self.interrupted)

    def _on_signal(self, number: int, _: object) -> None:
        self.raise_if_interrupted()
        self.interrupted = number
