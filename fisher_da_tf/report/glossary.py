"""Each loss term and validator in plain words."""

from typing import NamedTuple


class Entry(NamedTuple):
    """A chart's title, and how to read it."""

    title: str
    meaning: str


def _guesser(method: str) -> Entry:
    return Entry(
        "Telling the domains apart",
        f"The error of a second network that guesses each example’s domain{method}. "
        "The model works against it, so a high, level line is good.",
    )


def _gap(between: str) -> Entry:
    return Entry(
        "Gap between the domains",
        f"How far source and target differ in {between}. It should fall.",
    )


LOSSES = {
    "task": Entry(
        "Mistakes on the source",
        "How badly the model fits the labelled source examples. It should fall and level off.",
    ),
    "fisher": Entry(
        "Spread within classes",
        "How loosely source examples lie around their class’s centre, against how far apart the "
        "centres are. It should fall.",
    ),
    "entropy": Entry(
        "Doubt on the target",
        "How undecided the model is about target examples. Lower is surer, which is not always "
        "more often right.",
    ),
    "pseudo_label": Entry(
        "Distance from the guessed labels",
        "How far the model’s answers on the target are from the labels that the run guessed for "
        "it. It can jump when the guesses are renewed.",
    ),
    "mcc": Entry(
        "Wavering between classes",
        "How much the model splits its answers on the target between pairs of classes. "
        "It should fall.",
    ),
    "mmd": _gap("where their features lie"),
    "dan": _gap("their features and in their class scores"),
    "jan": _gap("their features and answers, taken together"),
    "coral": _gap("how their features vary together"),
    "adversarial": _guesser(""),
    "cdan": _guesser(" from its features and answer"),
    "mada": _guesser(", class by class"),
}

VALIDATORS = {
    "information": Entry(
        "Sure and varied answers",
        "High when each answer on the target is confident and all classes are in use.",
    ),
    "ami": Entry(
        "Agreement with the target’s clusters",
        "High when target examples that look alike get the same answer. 0 is chance and 1 is full "
        "agreement.",
    ),
    "ensv": Entry(
        "Agreement with the other checkpoints",
        "The share of the answers on the target that match the joint answer of all checkpoints.",
    ),
    "iwcv": Entry(
        "Fit to source examples like the target",
        "Minus the error on held-out source examples, where those most like the target count "
        "most. 0 is best.",
    ),
    "source_accuracy": Entry(
        "Accuracy on held-out source examples",
        "The share of right answers on source examples that were kept out of training.",
    ),
    "taught": Entry(
        "Fit to your teach rows",
        "The share of your teach rows that the model answers as you did. It trains on them, so "
        "this is no measure of its accuracy.",
    ),
    "last": Entry("No score", "Every checkpoint scores the same, so the last one is kept."),
}


def explain_loss(name: str) -> Entry:
    """Returns the entry of a loss term, or a neutral one for a user's own."""
    return LOSSES.get(
        name, Entry("An added term", "A further term of the loss, which training tries to lower.")
    )


def explain_validator(name: str) -> Entry:
    """Returns the entry of a validator, or a neutral one for a user's own."""
    return VALIDATORS.get(
        name, Entry("The validator’s score", "A score that needs no target labels.")
    )
