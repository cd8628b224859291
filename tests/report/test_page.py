import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

from fisher_da_tf.report.page import write_report
from fisher_da_tf.report.summary import Embedding

NAMES = ["<b>bold", "=1+1 $x$ {{ 7 }}", "自転車 دراجة", '"><script>' + "long" * 40]


@pytest.fixture
def render(make_summary, tmp_path):
    def render(**fields):
        write_report(tmp_path / "report.html", make_summary(**fields))
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    return render


@pytest.fixture
def awkward_page(render):
    return render(
        class_names=NAMES,
        source_name=NAMES[3],
        target_ids=[NAMES[3] + "\udcff"] * 60,
        losses={NAMES[3]: [3, 2, 1]},
        settings={NAMES[0]: NAMES[3]},
        class_shares=np.array([0, 0.5, 0.5, 0]),
        target_labels=np.arange(60) % 3,
    )


def text_of(page):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page.partition("<body>")[2])).split())


def test_the_page_states_the_run(render):
    labels = np.arange(60) % 4
    labels[40:50], labels[[52, 56]] = -1, 1
    text = text_of(render(target_labels=labels))
    for expected in [
        "Adaptation seems to have helped.",
        "changed 6 predictions (10%)",
        "This run’s model 86–94% Without adaptation 76–84%",
        "96.0% , above the range. Without adaptation it is 84.0%",
        "at step 200",
        "class0 25.0% 25.0%",
        "was class1",
        "leaves out 10 examples",
        "class1 86% 14",
        "class1 class0 2 14%",
        "transfer mmd, coral",
    ]:
        assert expected in text


def test_without_labels_nothing_is_measured(render):
    text = text_of(render(target_labels=None))
    assert "Measured accuracy" not in text
    assert "fisher-da evaluate" in text


def test_a_selected_source_only_model_is_not_compared_with_itself(render):
    page = render(source_only_selected=True, selected_step=0)
    assert "beat every checkpoint" in page
    assert not re.search('Without adaptation|Changed by|Before adaptation|class="chosen"', page)


def test_names_stay_text_and_nothing_is_fetched(awkward_page):
    assert not re.search(r'<script|<b>bold|href=|url\(|src="(?!data:)', awkward_page)
    assert all(name in text_of(awkward_page) for name in NAMES)


def unreadable(row):
    raise FileNotFoundError(row)


def constant(value, length=5):
    return Embedding(np.full((20, length), value), np.full((1, length), value), np.array([0]))


ODD_RUNS = {
    "one row": {"classes": 2, "rows": 1},
    "thousands of classes": {"classes": 3000, "rows": 500},
    "a million rows": {"classes": 2, "rows": 10**6, "target_ids": ["image"] * 10**6},
    "one checkpoint": {"steps": [1], "scores": [0], "losses": {"task": [2]}, "selected_step": 1},
    "identical features": {"before": constant(0, 1), "after": constant(1), "centers": None},
    "vectors": {"load_image": None, "before": None, "source_only_predictions": None},
    "missing files": {"load_image": unreadable},
    "no shared class": {"target_labels": np.full(60, -1)},
    "diverged": {
        "confidences": np.full(60, np.nan),
        "class_shares": np.full(4, np.nan),
        "estimated_accuracy": np.nan,
        "scores": [np.nan] * 3,
        "losses": {"task": [1e30, np.inf, np.nan]},
        "after": constant(np.nan),
    },
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("fields", ODD_RUNS.values(), ids=ODD_RUNS)
def test_odd_runs_give_a_small_clean_page(render, fields):
    page = re.sub('src="[^"]*"', "", render(**fields))
    assert len(page) < 100_000
    assert not re.search(r"\b(nan|inf|None)\b", page)


# The report allows no scripts, so a page around it does the measuring.
MEASURE = """<meta charset="utf-8"><body>{frames}<script>
onload = () => document.body.textContent = JSON.stringify(Array.from(frames, ({{document}}) => ({{
  overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
  images: Array.from(document.images, image => image.naturalWidth),
  legend: Array.from(document.querySelectorAll(".legend bdi"), name => name.innerText),
  mapsAcross: new Set(Array.from(document.querySelectorAll(".map"), map => map.offsetLeft)).size,
}})))</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_chromium_fits_the_page_to_a_desktop_and_a_phone(awkward_page, tmp_path):
    frames = "".join(
        f'<iframe width="{width}" srcdoc="{html.escape(awkward_page)}"></iframe>'
        for width in (1200, 360)
    )
    outer = tmp_path / "measure.html"
    outer.write_text(MEASURE.format(frames=frames), encoding="utf-8")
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
        f"--user-data-dir={tmp_path / 'profile'}",
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        "--dump-dom",
        outer.as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, check=True, encoding="utf-8", timeout=120)
    desktop, phone = json.loads(text_of(dom.stdout))
    expected = {"overflow": 0, "images": [160] * 22, "legend": NAMES}
    assert desktop == expected | {"mapsAcross": 2}
    assert phone == expected | {"mapsAcross": 1}
