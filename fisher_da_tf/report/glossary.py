"""Each loss term in plain words. Validators describe themselves in `assessment/validators.py`."""

from typing import NamedTuple


class Entry(NamedTuple):
    """A chart's title, and how to read it."""

    title: str
    meaning: str


def _adversarial(inputs: str) -> Entry:
    return Entry(
        "Domain discriminator’s loss",
        f"The loss of a second network that tells source from target examples by {inputs}. "
        "The model is trained to fool it, so a high, level line is good.",
    )


def _discrepancy(measure: str) -> Entry:
    return Entry(
        "Distance between the domains",
        f"How much source and target differ in {measure}. It should fall.",
    )


LOSSES = {
    "task": Entry(
        "Classification loss on the source",
        "How badly the model fits the labelled source examples. It should fall and level off.",
    ),
    "fisher": Entry(
        "Spread within classes",
        "How far the source’s features lie from the centre of their class, compared with how far "
        "apart the centres are. It should fall.",
    ),
    "entropy": Entry(
        "Entropy on the target",
        "How uncertain the predictions on the target are. Lower is more confident, which is not "
        "always more accurate.",
    ),
    "pseudo_label": Entry(
        "Pseudo-label loss on the target",
        "How far the predictions on the target are from the pseudo-labels, which are the labels "
        "that the run guessed for it. It can jump when they are updated.",
    ),
    "mcc": Entry(
        "Class confusion on the target",
        "How much the predictions on the target are split between pairs of classes. "
        "It should fall.",
    ),
    "mmd": _discrepancy("the distribution of their features"),
    "dan": _discrepancy("the distributions of their features and of their logits"),
    "jan": _discrepancy("the joint distribution of their features and predictions"),
    "coral": _discrepancy("the covariance of their features"),
    "adversarial": _adversarial("their features"),
    "cdan": _adversarial("their features and predictions"),
    "mada": _adversarial("their features, separately for each class"),
}
CUSTOM_LOSS = Entry("Custom loss term", "A further term of the loss, which training minimises.")


def explain_loss(name: str) -> Entry:
    """Returns the entry of a loss term, or a neutral one for a user's own."""
    return LOSSES.get(name, CUSTOM_LOSS)
