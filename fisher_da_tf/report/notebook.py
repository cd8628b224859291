"""A verdict as a notebook shows it."""

from collections.abc import Sequence

import jinja2

from fisher_da_tf.assessment.verdict import Verdict
from fisher_da_tf.report.formats import percent_range


def verdict_card(verdict: Verdict, notes: Sequence[str]) -> str:
    """Returns HTML that takes its colours and fonts from the notebook."""
    loader = jinja2.PackageLoader("fisher_da_tf.report", ".")
    template = jinja2.Environment(loader=loader, autoescape=True).get_template("notebook.html")
    return template.render(verdict=verdict, notes=notes, accuracy=percent_range(verdict.estimate))
