"""The page of `monitor`, in each state that its verdict can have."""

import numpy as np
import pytest

from fisher_da_tf.assessment.checks import Checks
from fisher_da_tf.assessment.columns import Histogram, MovedColumn
from fisher_da_tf.assessment.monitoring import judge_batch
from fisher_da_tf.report.batch import BatchSummary, MovedExample, write_batch_page
from fisher_da_tf.report.pictures import Shown, picture_url
from tests.assessment.test_drift import draw, reference_of

MARKUP = "<script>alert(1)</script>" + "long" * 20
STATES = {
    "like the run's target": {},
    "not by enough to matter": {"offset": 0.5},
    "has drifted": {"blur": 0.6, "is_table": True},
    "right less often": {"labels": [0, 0, 0, 1]},
    "Your bar of 50% is met": {"bar": 0.5, "labels": [0, 1, 2, 3], "shares": [0.7, 0.1, 0.1, 0.1]},
    "To settle your bar": {"bar": 0.95, "size": 30},
    "Your bar of 99% is not met": {"bar": 0.99, "labels": [0, 1, 2, 2], "blur": 0.3},
}


def write_page(path, offset=0, labels=None, bar=None, size=1000, is_table=False, **change):
    reference = reference_of(draw(500, 0)[0])
    sample, true = draw(size, 1, **change)
    sample.vectors[:, -1] += offset
    observed = reference.observe([sample])
    checks = labels and Checks(np.arange(80), np.array(labels)[true[:80]])
    shown = Shown(MARKUP, picture_url(np.full((30, 40, 3), 99, "uint8")), {})
    if is_table:
        reference.columns[MARKUP] = Histogram([])
        shown = Shown("line 7", None, {MARKUP: MARKUP, "b": "2"})
    summary = BatchSummary(
        name=MARKUP,
        answer_names=["glass", "metal", "paper", MARKUP, ""],
        verdict=judge_batch(reference, observed, checks, bar),
        reference=reference,
        counts=reference.count(sample.classes),
        accepted=0.7,
        columns=[MovedColumn(MARKUP, 0.8, "12.5 ± 2.1", MARKUP)] * 3 * is_table,
        examples=[MovedExample(shown, "7", 3, 0.6, 2.0)] * 8,
        commands={
            name: f"fisher-da {name} --input='{MARKUP}'" for name in ("keep", "check", "adapt")
        },
    )
    write_batch_page(path, summary)
    return summary


@pytest.mark.slow
@pytest.mark.parametrize("words", STATES)
def test_the_first_screen_has_the_verdict_and_the_next_step(words, browse, tmp_path):
    summary = write_page(tmp_path / "monitor.html", **STATES[words])
    assert "<script>alert" not in (tmp_path / "monitor.html").read_text("utf-8")
    views = browse(tmp_path / "monitor.html")
    for view in (views.desktop, views.phone):
        assert view.overflow == 0
        assert words in view.first_screen
        assert f"fisher-da {summary.verdict.action}" in view.first_screen
    assert "This batch" in views.desktop.first_screen
