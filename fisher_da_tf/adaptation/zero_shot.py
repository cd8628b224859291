"""The candidates and the signals of a run that has class names, and no labelled example.

A name's vector is no typical image of its class, so no classifier is fitted to it. Each candidate
starts from the cosines between names and images, and most let the target's clusters correct them.
"""

import numpy as np
from scipy import special
from sklearn.preprocessing import normalize

from fisher_da_tf.adaptation.candidates.gaussian import fit_mixture, leading_components
from fisher_da_tf.adaptation.candidates.label_shift import pull_shares
from fisher_da_tf.adaptation.geometry import as_shares, class_means, on_one_thread
from fisher_da_tf.adaptation.graph import consistency, neighbour_graph, smooth
from fisher_da_tf.adaptation.votes import Votes

_LOGIT_SCALE = 112.7  # SigLIP 2's own.


@on_one_thread
def collect_votes(texts: np.ndarray, text_labels: np.ndarray, target: np.ndarray) -> Votes:
    """Runs the candidates.

    Args:
        texts: The vectors [T, D] of some sentences about each class.
        text_labels: [T], of two or more classes.
        target: The images' vectors [N, D].
    """
    classes, labels = np.unique(text_labels, return_inverse=True)
    names = normalize(class_means(texts, labels, len(classes)))
    target = normalize(target)
    logits = _LOGIT_SCALE * target @ names.T
    graph = neighbour_graph(normalize(target - target.mean(axis=0)), len(classes))
    components = leading_components(target, len(classes))
    even = as_shares(np.ones(len(classes), "float32"))

    def mixture(prior: np.ndarray, shares: np.ndarray | None = None) -> np.ndarray:
        """Gaussians that keep the names as each row's prior (TransCLIP, Zanella et al., 2024)."""
        return fit_mixture(components, smooth(graph, prior), shares, np.log(prior + 1e-9))

    plain = special.softmax(logits, axis=1)
    # Some names are near every image. Centring undoes that, unless one class fills the target.
    centred = special.softmax(logits - logits.mean(axis=0), axis=1)
    proposals = {
        "zero-shot": plain,
        "zero-shot, mixture": mixture(plain),
        "centred": smooth(graph, centred),
        "centred, mixture": mixture(centred),
        "even shares, mixture": mixture(pull_shares(plain + 1e-9, even, pull=1.0), even),
    }
    answers = np.stack([each.argmax(axis=1) for each in proposals.values()])
    rows = np.arange(len(target))
    leads = logits - logits.mean(axis=1, keepdims=True)
    return Votes(
        names=tuple(proposals),
        classes=classes,
        probabilities=np.stack([*proposals.values()], dtype="float32"),
        answers=classes[answers],
        graph=graph,
        held_out=None,
        of_task={
            "chance": 1 / len(classes),
            # Where names mean nothing to the encoder, every image is about as near to each.
            "contrast": float(np.log(leads.max(axis=1).mean() + 0.1)),
            "variety": float(np.log(leads.std(axis=0).mean() + 0.1)),
        },
        of_candidates={
            "neighbour agreement": np.array([consistency(graph, own) for own in answers]),
            "source support": plain[rows, answers].mean(axis=1),
        },
    )
