"""Running the model of an earlier run in `--source` over this run's target."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np

from fisher_da_tf.assessment.succession import Earlier
from fisher_da_tf.commands.steps.building import Built
from fisher_da_tf.commands.steps.sources import Source
from fisher_da_tf.commands.steps.stored_model import load_run
from fisher_da_tf.core.decision import UNKNOWN
from fisher_da_tf.core.workarounds import never_alone
from fisher_da_tf.data.tables.encoding import for_model
from fisher_da_tf.data.task import Task
from fisher_da_tf.errors import UserError
from fisher_da_tf.sampling import SAMPLE_SIZE
from fisher_da_tf.training.observer import predict_pooled

logger = logging.getLogger(__name__)


def earlier_answers(
    sources: Sequence[Source], built: Built, task: Task, code: Mapping[str, type]
) -> Earlier | None:
    """Returns those of the first run among the sources, if there is one."""
    folder = next((source.run[0] for source in sources if source.run), None)
    if folder is None:
        return None
    try:
        model, about = load_run(str(folder.path), **code)
    except UserError as error:
        logger.warning(f"The new model is not compared with the earlier one. {error}")
        return None

    if task.target.is_vectors:
        # It fills in gaps in its own way, if it can.
        table = task.target.original() if about.used else task.target
        rows = for_model(table, about.encoding).vectors
        parts = np.split(rows, range(SAMPLE_SIZE, len(rows), SAMPLE_SIZE))
        classes = np.concatenate([model.decide(never_alone(x)).classes[: len(x)] for x in parts])
    else:  # The two share their backbone.
        classes = predict_pooled(model, built.predicted.fitted.target.pooled.arrays).classes
    numbers = {name: number for number, name in enumerate(task.class_names)}
    renumbering = np.array([*(numbers.get(name, UNKNOWN) for name in model.class_names), UNKNOWN])
    return Earlier(str(folder.path), renumbering[classes])
