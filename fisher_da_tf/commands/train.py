"""From two domains to a run folder."""

import functools
from pathlib import Path
from typing import Any

from fisher_da_tf.adaptation.teacher import Teacher
from fisher_da_tf.assessment.selection import select_model
from fisher_da_tf.assessment.verdict import assess
from fisher_da_tf.commands.steps.adapting import adapting
from fisher_da_tf.commands.steps.building import build_model
from fisher_da_tf.commands.steps.earlier import earlier_answers
from fisher_da_tf.commands.steps.extensions import Extensions
from fisher_da_tf.commands.steps.plan import make_plan
from fisher_da_tf.commands.steps.referencing import make_reference
from fisher_da_tf.commands.steps.results import collect_results
from fisher_da_tf.commands.steps.run import Run
from fisher_da_tf.commands.steps.student import distil
from fisher_da_tf.commands.steps.summarizing import summarize
from fisher_da_tf.commands.steps.suspecting import suspect_labels
from fisher_da_tf.commands.steps.tasks import read_inputs
from fisher_da_tf.core.criteria import TransferCriterion
from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.runs.request import Request
from fisher_da_tf.training.divergence import DivergedError
from fisher_da_tf.training.fitting import fit_stages


def train(
    config: str | Path = "accurate",
    *,
    model_class: type[FisherDA] = FisherDA,
    criterion: type[TransferCriterion] | None = None,
    teacher_class: type[Teacher] | None = None,
    **settings: object,
) -> dict[str, Any]:
    """Trains a classifier for the target, as `fisher-da train` does.

    Args:
        config: `"demo"`, `"paper"`, `"fast"`, `"accurate"`, `"best"` or a YAML file.
        model_class: A subclass of `FisherDA` to train in its place.
        criterion: A subclass of `TransferCriterion` to add to those of `transfer`.
        teacher_class: A subclass of `Teacher` to make the pseudo-labels.
        **settings: Any flags of the command, such as `source`, `target` and `workdir`. A domain
            may also be a data frame, an array, a list of image files, or a pair `(X, y)`. Several
            sources are a list.

    Returns:
        The content of `results.json`. A worker other than the chief returns an empty dictionary.

    Raises:
        UserError: If the settings or the data are at fault, or if a loss diverges.

    Example:

    >>> results = fda.train("demo", workdir=tempfile.mkdtemp(), steps=20)
    >>> verdict = results["verdict"]
    >>> low, high = verdict["estimate"]
    >>> 0 <= low <= high <= 1
    True
    """
    request = Request.of(str(config), settings)
    run = Run(request, Extensions(model_class, criterion, teacher_class))
    inputs = read_inputs(**request.data_settings())
    with run.opened(inputs):
        encoder, store = run.load_encoder()
        task = store.task
        plan = make_plan(run.config, encoder, task, run.extensions)
        run.begin(plan, store)

        checkpoints = run.folder.checkpoints
        suspects_by = functools.cache(functools.partial(suspect_labels, plan, store))
        with adapting(plan, store, then=suspects_by) as ensemble:
            fitted = fit_stages(plan.stages, store, lambda: ensemble().pseudo_labels, checkpoints)
        run.lap("training")
        selection = select_model(fitted, ensemble())
        built = build_model(selection.best, selection.ensemble, plan, task, inputs.checks)
        if plan.student_stages:
            built = distil(built, selection.ensemble, plan, store, checkpoints, inputs.checks)
            run.lap("student")
        run.wait_for_workers()
        if not run.is_chief:
            return {}

        # Only from here on are the target's own labels read.
        earlier = earlier_answers(inputs.sources, built, task, run.extensions.classes)
        verdict = assess(
            built.predicted,
            selection,
            task,
            inputs.checks,
            built.distillation,
            plan.min_accuracy,
            earlier,
        )
        run.save_model(built, store)
        if earlier:
            run.save_changes(earlier, built, task)
        run.save_reference(make_reference(built, task, verdict))
        suspects = suspects_by(selection.ensemble)
        run.save_suspects(suspects, task)
        summary = summarize(run, inputs, task, selection, built, verdict, suspects)
        results = collect_results(run, inputs, selection, built, summary)
        run.save_results(summary, results)
    if verdict.divergence:
        kept = "source-only" if summary.source_only_selected else "last good"
        raise DivergedError(
            f"{verdict.divergence} The {kept} model is {run.folder.model}.", results
        )
    return results
