"""Uses the page that asks for labels in Chromium, with real keys, clicks, reloads and downloads."""

import base64
import contextlib
import json
import os
import select
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from fisher_da_tf.data.readers.spellings import NONE_OF_THESE

TIMEOUT = 120
CONTROL = 2
KEY_CODES = {"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, "Delete": 46}
KEY_CODES |= {"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
]


class Browser:
    """One tab, driven by the DevTools protocol over a pair of pipes.

    Attributes:
        events: What the browser has reported since the page was opened.
    """

    def __init__(self, process):
        self._process, self._unread, self._calls, self._session = process, b"", 0, {}
        self.events = []
        tab = self.call("Target.createTarget", url="about:blank")
        session = self.call("Target.attachToTarget", **tab, flatten=True)
        self._session = {"sessionId": session["sessionId"]}
        for domain in ("Page", "Runtime", "Log"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def call(self, method, **params):
        self._calls += 1
        message = {"id": self._calls, "method": method, "params": params} | self._session
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        reply = self._wait(lambda message: message.get("id") == self._calls)
        assert "error" not in reply, reply
        return reply["result"]

    def open(self, page, width=1100, height=700, scheme="light", touch=False):
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )
        self.call("Emulation.setTouchEmulationEnabled", enabled=touch)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("Emulation.setEmulatedMedia", features=features)
        self._load("Page.navigate", url=Path(page).absolute().as_uri())

    def reload(self):
        self._load("Page.reload")

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def each(self, selector, expression="x.textContent"):
        """Evaluates `expression` for each visible element `x` that fits a selector."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{found}.filter(x => x.checkVisibility()).map(x => {expression})")

    def press(self, *keys, modifiers=0, repeats=0):
        """Presses and releases each key, which is held for `repeats` more strokes."""
        for key in keys:
            event = {"key": key, "modifiers": modifiers}
            event["windowsVirtualKeyCode"] = KEY_CODES.get(key, 0)
            text = "\r" if key == "Enter" else "" if key in KEY_CODES or modifiers else key
            for stroke in range(1 + repeats):
                self.call(
                    "Input.dispatchKeyEvent",
                    type="keyDown",
                    text=text,
                    autoRepeat=stroke > 0,
                    **event,
                )
            self.call("Input.dispatchKeyEvent", type="keyUp", **event)

    def point(self, selector):
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **self._middle(selector))

    def click(self, selector, times=1):
        """Clicks without moving there first, as a finger does."""
        place = self._middle(selector)
        for count in range(1, times + 1):
            for kind in ("mousePressed", "mouseReleased"):
                self.call(
                    "Input.dispatchMouseEvent", type=kind, button="left", clickCount=count, **place
                )

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    @property
    def errors(self):
        """Uncaught exceptions, and whatever the security policy had to block."""
        kinds = ("Runtime.exceptionThrown", "Log.entryAdded")
        return [event["params"] for event in self.events if event.get("method") in kinds]

    def asked_path(self):
        """Returns the `path` of the row on the screen, or None at the end."""
        return self.evaluate("data.rows[data.questions[state.at]?.row]?.[0]")

    def listed(self):
        """Returns the key and the name of each class in the list."""
        cells = "[x.querySelector('kbd').textContent, x.querySelector('bdi').textContent]"
        return list(map(tuple, self.each("[role=option]", cells)))

    def answer(self, label):
        """Gives a label by its key if it has one, or else by searching. None skips."""
        if label is None:
            return self.press("ArrowRight")
        if label == NONE_OF_THESE:
            return self.press(*self.each("#none kbd"))
        if key := {name: key for key, name in self.listed()}.get(label):
            return self.press(key)
        self.press("/")
        for letter in label:
            self.press(letter)
            if self.each("[aria-selected=true] bdi") == [label]:
                return self.press("Enter")
        raise AssertionError(f"The search does not find {label!r}.")

    def save(self, folder, *keys):
        """Presses `keys`, or else Ctrl+S, and returns the file that arrives in `folder`."""
        folder = Path(folder).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        self.call("Page.setDownloadBehavior", behavior="allow", downloadPath=str(folder))
        start = len(self.events)
        self.press(*keys or "s", modifiers=0 if keys else CONTROL)
        began = self._event("Page.downloadWillBegin", start)
        self._event("Page.downloadProgress", start, state="completed")
        return folder / began["suggestedFilename"]

    def _middle(self, selector):
        box = "(x.scrollIntoView({block: 'nearest'}), x.getBoundingClientRect().toJSON())"
        found = self.each(selector, box)[0]
        return {"x": found["x"] + found["width"] / 2, "y": found["y"] + found["height"] / 2}

    def _load(self, method, **params):
        self.events.clear()
        self.call(method, **params)
        self._event("Page.loadEventFired", 0)

    def _event(self, method, start, **params):
        def fits(event):
            return event.get("method") == method and params.items() <= event["params"].items()

        return (next(filter(fits, self.events[start:]), None) or self._wait(fits))["params"]

    def _wait(self, fits):
        while True:
            while b"\0" not in self._unread:
                output = self._process.stdout
                assert select.select([output], [], [], TIMEOUT)[0], "Chromium does not answer."
                chunk = os.read(output.fileno(), 2**20)
                assert chunk, "Chromium has ended."
                self._unread += chunk
            text, _, self._unread = self._unread.partition(b"\0")
            message = json.loads(text)
            if "method" in message:
                self.events.append(message)
            if fits(message):
                return message


@contextlib.contextmanager
def start_browser():
    """Yields a `Browser` with a profile of its own, or skips the test if there is no Chromium."""
    if not shutil.which("chromium") or os.name != "posix":
        pytest.skip("chromium is not on PATH")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        flags = [*FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
        # Chromium reads the protocol from descriptor 3, and writes it to 4.
        script = 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'
        command = ["sh", "-c", script, "sh", *flags]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            try:
                yield Browser(process)
            finally:
                process.stdin.close()  # It ends, with its children, when the pipe closes.
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(10)
                process.kill()


def fill_in(page_path, answer_of, folder):
    """Answers every question from the keyboard, and returns the CSV file that the page saved.

    `answer_of` maps a row's `path` to the name of a class, `NONE_OF_THESE`, or None to skip. The
    file arrives in `folder`, where it replaces any of the same name.
    """
    with start_browser() as browser:
        browser.open(page_path)
        while (path := browser.asked_path()) is not None:
            before = browser.evaluate("state.at")
            browser.answer(answer_of(path))
            assert browser.evaluate("state.at") != before, f"{path} was not answered."
        saved = browser.save(folder, "Enter")
        assert not browser.errors
    return saved
