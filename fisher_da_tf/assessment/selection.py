"""`select_model`: the one place that chooses among a run's stages.

Neither check rows nor the target's own labels reach this file.
"""

import dataclasses
from collections.abc import Mapping

import numpy as np

from fisher_da_tf.adaptation.ensemble import Ensemble
from fisher_da_tf.assessment.comparison import Comparison, compare, is_clearly_better
from fisher_da_tf.assessment.validators import VALIDATORS
from fisher_da_tf.fitted import Fitted
from fisher_da_tf.sampling import SAMPLE_SIZE

# These cannot compare stages, so the meta-model does. On a target that lacks classes, `information`
# prefers the model that predicts them all, and a source-only model has not trained on teach rows.
_WITHIN_A_STAGE = ("information", "taught")


@dataclasses.dataclass(frozen=True, eq=False)
class Selection:
    """The choice of a run's model.

    Attributes:
        stages: All that were trained, by name.
        adapted: The stage that adaptation led to: `refined` if that was kept, or else `adapted`.
        best: The run's model: that stage, or the source-only one.
        ensemble: The evidence on the target's classes, with the vectors of `adapted` if it has
            changed them.
        comparison: Of `adapted` with the source-only stage, if there is one.
    """

    stages: Mapping[str, Fitted]
    adapted: Fitted
    best: Fitted
    ensemble: Ensemble
    comparison: Comparison | None = None

    @property
    def source_only(self) -> Fitted | None:
        """The stage that never saw the target, if one was trained beside the adapted one."""
        return self.stages.get("source_only")

    @property
    def keeps_source_only(self) -> bool:
        """Whether the source-only stage won."""
        return self.best is self.source_only


def select_model(stages: Mapping[str, Fitted], ensemble: Ensemble) -> Selection:
    """Chooses among the stages `source_only`, `adapted` and `refined`, of which one must exist.

    Args:
        stages: What `fit_stages` returned.
        ensemble: What `adapt` returned.
    """
    adapted = stages["adapted"]
    ensemble = _with_vectors_of(adapted, ensemble)
    refined = stages.get("refined")
    if refined:
        both = _with_vectors_of(refined, ensemble)
        if _refining_pays(refined, adapted, both):
            adapted = refined
            ensemble = both
    source_only = stages.get("source_only")
    if source_only is None:
        return Selection(stages, adapted, adapted, ensemble)

    comparison = compare(ensemble, adapted.classes, source_only.classes)
    if adapted.validator in _WITHIN_A_STAGE:
        falls_back = not comparison.is_wanted
    else:
        falls_back = _beats(source_only, adapted, adapted.validator)
    return Selection(stages, adapted, source_only if falls_back else adapted, ensemble, comparison)


def _with_vectors_of(stage: Fitted, ensemble: Ensemble) -> Ensemble:
    if not stage.changed_vectors:
        return ensemble
    sample = np.arange(min(len(stage.classes), SAMPLE_SIZE))
    return ensemble.with_space(stage.source.pooled, stage.target.pooled.take(sample))


def _refining_pays(refined: Fitted, frozen: Fitted, ensemble: Ensemble) -> bool:
    """A network's own vectors flatter the labels that it learnt from them, so doubt drops it."""
    if frozen.validator not in _WITHIN_A_STAGE:
        return not _beats(frozen, refined, frozen.validator)
    return is_clearly_better(ensemble, refined.classes, frozen.classes)


def _beats(challenger: Fitted, holder: Fitted, validator: str) -> bool:
    note = challenger.history.notes[validator][challenger.history.best]
    scores = VALIDATORS[validator].scores([*holder.history.notes[validator], note])
    return bool(scores[-1] > scores[holder.history.best])
