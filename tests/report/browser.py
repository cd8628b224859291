"""Looks at a report in Chromium, on a laptop in both colour schemes and on a phone."""

import html
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import pytest

SCREENS = [(1280, 720, "light"), (360, 740, "light"), (1280, 720, "dark")]

# The report allows no script but its own, so a page around it does the measuring.
MEASURE = """<meta charset="utf-8"><body>FRAMES<script>
function firstScreen(window, document) {
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const range = document.createRange();
  let text = "", block = null;
  while (walker.nextNode()) {
    const node = walker.currentNode;
    range.selectNode(node);
    if (!node.data.trim()) { text += " "; continue; }
    if (!node.parentElement.checkVisibility()) continue;
    if (range.getBoundingClientRect().bottom > window.innerHeight) continue;
    let own = node.parentElement;
    while (window.getComputedStyle(own).display == "inline") own = own.parentElement;
    text += (own == block ? "" : " ") + node.data;
    block = own;
  }
  return text.replace(/\\s+/g, " ").trim();
}
function look(window) {
  const {document} = window, root = document.documentElement;
  const all = selector => Array.from(document.querySelectorAll(selector));
  const style = element => window.getComputedStyle(element);
  return [
    root.scrollWidth - root.clientWidth,
    firstScreen(window, document),
    all("h2").map(heading => heading.innerText),
    all("img").map(image => [image.naturalWidth, image.naturalHeight]),
    (() => { PROBE })() ?? null,
  ];
}
onload = () => {
  let result;
  try { result = Array.from(frames, look); } catch (error) { result = String(error); }
  document.body.textContent = JSON.stringify(result);
};
</script>"""


class View(NamedTuple):
    """A report on one screen.

    Attributes:
        overflow: How many pixels the page scrolls sideways.
        first_screen: The text that can be read without scrolling, with single spaces.
        headings: The headings of the sections, in order.
        images: Each picture's own width and height, which are 0 if it did not load.
        probed: What the probe returned.
    """

    overflow: int
    first_screen: str
    headings: list[str]
    images: list[list[int]]
    probed: Any


class Views(NamedTuple):
    desktop: View
    phone: View
    dark: View


def browse(report, probe=""):
    """Opens the file `report` on each screen, or skips the test if there is no Chromium.

    `probe` is the body of a JavaScript function, which may use the report's `window` and
    `document`, `all(selector)` and `style(element)`.
    """
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on PATH")
    url = html.escape(Path(report).absolute().as_uri())
    frames = "".join(
        f'<iframe width={width} height={height} style="color-scheme: {scheme}" src="{url}">'
        "</iframe>"
        for width, height, scheme in SCREENS
    )
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        outer = Path(folder) / "measure.html"
        outer.write_text(MEASURE.replace("PROBE", probe).replace("FRAMES", frames, 1), "utf-8")
        command = [
            "chromium",
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            f"--user-data-dir={Path(folder) / 'profile'}",
            *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
            "--allow-file-access-from-files",  # The outer page looks into its frames.
            "--dump-dom",
            outer.as_uri(),
        ]
        dom = subprocess.run(
            command, capture_output=True, check=True, encoding="utf-8", timeout=120
        )
    result = json.loads(html.unescape(re.search("<body>(.*)</body>", dom.stdout, re.DOTALL)[1]))
    assert isinstance(result, list), result
    return Views(*(View(*view) for view in result))
