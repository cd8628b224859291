"""`fit_stages`: training a run's models one after another."""

import logging
from collections.abc import Callable, Sequence

from fisher_da_tf.examples import PseudoLabels
from fisher_da_tf.fitted import Fitted
from fisher_da_tf.training.divergence import DivergedError
from fisher_da_tf.training.loop import Storage, fit_stage
from fisher_da_tf.training.stage import Stage
from fisher_da_tf.training.store import Store

logger = logging.getLogger(__name__)


def fit_stages(
    stages: Sequence[Stage],
    store: Store,
    pseudo_labels: Callable[[], PseudoLabels | None],
    storage: Storage | None = None,
) -> dict[str, Fitted]:
    """Trains `stages` in order, up to one that diverges. No label that scores a run is in reach.

    Args:
        stages: What to train.
        store: The examples.
        pseudo_labels: Gives the target's. It is called when a stage first needs them, so they
            can be made while another stage trains.
        storage: Where checkpoints are kept and resumed from. Without it, training is silent.

    Returns:
        Each stage's result by its name, in order. An optional stage that diverged has none.

    Raises:
        DivergedError: If a stage that is not optional diverges before its first checkpoint.
    """
    fitted: dict[str, Fitted] = {}
    for stage in stages:
        start = fitted[stage.start] if stage.start else None
        try:
            result = fit_stage(stage, store, pseudo_labels, start, storage)
        except DivergedError:
            if not stage.is_optional:
                raise
            result = None
        if result is None or (result.divergence and stage.is_optional):
            name = stage.name.replace("_", "-")
            logger.warning(f"The {name} model diverged, so the run goes on without it.")
            continue
        fitted[stage.name] = result
        if result.divergence:
            break
    return fitted
