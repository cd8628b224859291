"""A run's report, as one HTML file that needs no network.

`page.html` puts the files of `sections/` in order. They get their numbers from the modules beside
this one, and their charts from `charts.py`.
"""

import base64
import functools
import hashlib
import itertools
import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jinja2

from fisher_da_tf import files
from fisher_da_tf.assessment.validators import VALIDATORS
from fisher_da_tf.examples import UNLABELLED
from fisher_da_tf.report import formats
from fisher_da_tf.report.bars import accuracy_table, share_table
from fisher_da_tf.report.commands import portable_arguments
from fisher_da_tf.report.conclusion import conclude
from fisher_da_tf.report.confidence import trade_off
from fisher_da_tf.report.examples import galleries
from fisher_da_tf.report.glossary import explain_loss
from fisher_da_tf.report.maps import feature_maps, mapped_classes
from fisher_da_tf.report.pictures import picture_urls
from fisher_da_tf.report.summary import RunSummary
from fisher_da_tf.report.weakness import likely_weakness, measured_classes, measured_pairs


def write_report(path: Path, summary: RunSummary) -> None:
    """Writes the report of a run, whole or not at all.

    Args:
        path: The HTML file. It must be in the run's folder, where the page's commands look for
            the run.
        summary: The finished run.
    """
    from fisher_da_tf.report import charts  # Matplotlib is slow to import.

    # The maps take longest and come late on the page, so the rest is drawn meanwhile.
    with ThreadPoolExecutor(1) as pool:
        maps = pool.submit(feature_maps, summary)
        page = template("page.html").render(
            charts=charts,
            run=summary,
            run_folder=path.parent,
            verdict=summary.verdict,
            measured=summary.measured,
            class_name=summary.class_name,
            target_picture=picture_urls(summary.load_image),
            source_picture=picture_urls(summary.load_source_image),
            suspect_picture=picture_urls(summary.load_suspect_image),
            next_id=itertools.count().__next__,
            wait_for_maps=maps.result,
        )
    files.write_text(path, page)


@functools.cache
def template(name: str) -> jinja2.Template:
    """Returns a page, with the filters and functions that all pages share."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fisher_da_tf.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests.update(finite=math.isfinite)
    environment.filters.update(
        confidence=formats.confidence,
        counted=formats.counted,
        number=formats.number,
        percent=formats.percent,
        percent_range=formats.percent_range,
        sha256=_sha256,
    )
    environment.globals.update(
        UNLABELLED=UNLABELLED,
        VALIDATORS=VALIDATORS,
        accuracy_table=accuracy_table,
        conclude=conclude,
        explain_loss=explain_loss,
        galleries=galleries,
        likely_weakness=likely_weakness,
        mapped_classes=mapped_classes,
        measured_classes=measured_classes,
        measured_pairs=measured_pairs,
        portable_arguments=portable_arguments,
        share_table=share_table,
        trade_off=trade_off,
    )
    return environment.get_template(name)


def _sha256(script: str) -> str:
    """Returns the digest by which the page's security policy allows its one script."""
    digest = hashlib.sha256(script.encode()).digest()
    return base64.b64encode(digest).decode()
