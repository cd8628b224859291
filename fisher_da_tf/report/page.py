"""A run's report, as one HTML file that needs no network and no scripts."""

from pathlib import Path

import jinja2
import numpy as np

from fisher_da_tf import files
from fisher_da_tf.report.curves import curve
from fisher_da_tf.report.examples import galleries
from fisher_da_tf.report.maps import feature_maps
from fisher_da_tf.report.projection import class_color
from fisher_da_tf.report.summary import RunSummary
from fisher_da_tf.report.verdict import judge, source_only_estimate

CLASSES_SHOWN = 40


def write_report(path: Path, summary: RunSummary) -> None:
    """Writes the report of a run to `path`, whole or not at all."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fisher_da_tf.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=_percent, color=class_color)
    page = environment.get_template("page.html").render(
        run=summary,
        verdict=judge(summary),
        source_only_estimate=source_only_estimate(summary),
        curve=curve,
        maps=feature_maps(summary),
        galleries=galleries(summary),
        measured=summary.measured,
        share_order=_largest_and_smallest(summary.predicted_shares),
        classes_shown=CLASSES_SHOWN,
    )
    files.write_text(path, page)


def _largest_and_smallest(shares: np.ndarray) -> list[int]:
    order, half = np.argsort(-shares, kind="stable").tolist(), CLASSES_SHOWN // 2
    return order if len(order) <= CLASSES_SHOWN else order[:half] + order[-half:]


def _percent(fraction: float, decimals: int = 0) -> str:
    return f"{fraction:.{decimals}%}" if np.isfinite(fraction) else "–"
