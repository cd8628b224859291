"""From a trained stage to the model that a run saves."""

import dataclasses

from fisher_da_tf.adaptation.ensemble import Ensemble
from fisher_da_tf.adaptation.unknown.finding import UNKNOWN_ABOVE
from fisher_da_tf.adaptation.unknown.gate import fit_gate
from fisher_da_tf.assessment.acceptance import Acceptance, find_acceptance
from fisher_da_tf.assessment.calibration import calibrate
from fisher_da_tf.assessment.checks import Checks
from fisher_da_tf.assessment.student import Distillation
from fisher_da_tf.commands.steps.plan import Plan
from fisher_da_tf.core.decision import Calibration, Decision
from fisher_da_tf.core.gate import UnknownGate
from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.core.table_encoder import TableEncoder
from fisher_da_tf.data.task import Task
from fisher_da_tf.fitted import Fitted, Predicted
from fisher_da_tf.serving.inputs import views_of
from fisher_da_tf.training import weights
from fisher_da_tf.training.learner import whole_model
from fisher_da_tf.training.observer import predict_pooled
from fisher_da_tf.training.stage import Stage


@dataclasses.dataclass(frozen=True, eq=False)
class Built:
    """A finished model.

    Attributes:
        model: On the whole backbone, with calibrated confidences and any detector of "unknown".
        stage: The stage that trained it.
        predicted: Its predictions for the target.
        acceptance: Which of them it accepts, if the user asked for that.
        distillation: How it compares with the model that it learnt from, if it is a student.
        large_model_predicted: That model's predictions.
    """

    model: FisherDA
    stage: Stage
    predicted: Predicted
    acceptance: Acceptance | None = None
    distillation: Distillation | None = None
    large_model_predicted: Predicted | None = None

    @property
    def accept_above(self) -> float | None:
        """The confidence above which it accepts an answer, if it marks any."""
        return self.acceptance.threshold if self.acceptance else None

    @property
    def decision(self) -> Decision:
        """Its classes and confidences."""
        return Decision(self.predicted.classes, self.predicted.confidences)


def build_model(
    fitted: Fitted,
    ensemble: Ensemble,
    plan: Plan,
    task: Task,
    checks: Checks | None = None,
    calibration_rows: int | None = None,
) -> Built:
    """Finishes a stage's model, and runs it over the target.

    Args:
        fitted: The stage's result.
        ensemble: Gives the probabilities that the model's confidences are fitted to.
        plan: The run's.
        task: The run's.
        checks: The check rows, which correct the confidences and may certify a threshold.
        calibration_rows: How many of the target's first rows to calibrate on, if not all of
            `Fitted.probabilities`.
    """
    stage = plan.stage(fitted.stage)
    calibration = Calibration(*calibrate(fitted, ensemble, checks, calibration_rows))
    model = whole_model(
        stage,
        fitted.weights,
        task.class_names,
        confidence_calibration=calibration,
        unknown_gate=_gate(fitted, ensemble, plan.unknown) if plan.unknown else None,
        table_encoder=TableEncoder(task.source.encoding) if task.source.encoding else None,
    )
    views = views_of(model)
    if views and task.window:
        views.window = list(task.window)
    classes, confidences = predict_pooled(model, fitted.target.pooled.arrays)
    acceptance = None
    if plan.accept_precision:
        acceptance = find_acceptance(plan.accept_precision, classes, confidences, checks)
        calibration.accept_above = acceptance.threshold
    return Built(model, stage, Predicted(fitted, classes, confidences), acceptance)


def _gate(fitted: Fitted, ensemble: Ensemble, name: str) -> UnknownGate:
    source = fitted.source.pooled.arrays
    target = fitted.target.pooled.arrays[: ensemble.size]
    found = fit_gate(source, target, ensemble.unknown)
    gate = UnknownGate(name, source.shape[1], len(found.prototypes), UNKNOWN_ABOVE)
    weights.assign(gate.values, dataclasses.asdict(found))
    return gate
