"""A run's report, as one HTML file that needs no network.

`page.html` puts the files of `sections/` in order. They draw with `macros/`, and get their
numbers from the modules beside this one.
"""

import base64
import hashlib
import itertools
import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jinja2

from fisher_da_tf import files
from fisher_da_tf.examples import UNLABELLED
from fisher_da_tf.report import formats
from fisher_da_tf.report.bars import accuracy_bars, share_bars
from fisher_da_tf.report.commands import portable_arguments
from fisher_da_tf.report.confidence import reliability_chart, trade_off
from fisher_da_tf.report.curves import curve
from fisher_da_tf.report.examples import galleries
from fisher_da_tf.report.glossary import explain_loss, explain_validator
from fisher_da_tf.report.maps import feature_maps, mapped_classes
from fisher_da_tf.report.pictures import picture_urls
from fisher_da_tf.report.summary import RunSummary
from fisher_da_tf.report.weakness import likely_weakness, measured_pairs

_FILTERS = formats.percent, formats.confidence, formats.span, formats.number, formats.counted
_FUNCTIONS = (
    *(trade_off, reliability_chart, likely_weakness, measured_pairs, accuracy_bars, share_bars),
    *(galleries, mapped_classes, curve, explain_loss, explain_validator, portable_arguments),
)


def write_report(path: Path, summary: RunSummary) -> None:
    """Writes the report of a run to `path`, whole or not at all."""
    # The maps take longest and come late on the page, so the pictures are read meanwhile.
    with ThreadPoolExecutor(1) as pool:
        maps = pool.submit(feature_maps, summary)
        template = _environment(summary).get_template("page.html")
        page = template.render(run_folder=path.parent, wait_for_maps=maps.result)
    files.write_text(path, page)


def _environment(summary: RunSummary) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fisher_da_tf.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    rivals = zip(summary.rivals.tolist(), summary.rival_probabilities.tolist(), strict=True)
    environment.tests.update(finite=math.isfinite)
    environment.filters.update({function.__name__: function for function in _FILTERS})
    environment.filters.update(sha256=_sha256)
    environment.filters.update(name=lambda index: _name(summary, index))
    environment.globals.update({function.__name__: function for function in _FUNCTIONS})
    environment.globals.update(
        run=summary,
        verdict=summary.verdict,
        measured=summary.measured,
        rivals=dict(zip(summary.after.target_rows.tolist(), rivals, strict=True)),
        target_picture=picture_urls(summary.load_image),
        source_picture=picture_urls(summary.load_source_image),
        next_id=itertools.count().__next__,
        UNLABELLED=UNLABELLED,
    )
    return environment


def _name(summary: RunSummary, index: int) -> str:
    """Returns the name of a class. Below 0, an answer and a label both mean that it is none."""
    return summary.class_names[index] if index >= 0 else summary.unknown_name or "another class"


def _sha256(script: str) -> str:
    """Returns the digest by which the page's security policy allows its one script."""
    digest = hashlib.sha256(script.encode()).digest()
    return base64.b64encode(digest).decode()
