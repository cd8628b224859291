"""Measures the accuracy of a run's model, or of an export, on labelled data."""

from absl import flags as absl_flags

from fisher_da_tf.cli import flags, predict


def define_flags(values: absl_flags.FlagValues) -> None:
    predict.define_model_and_input(values)


def run(values: absl_flags.FlagValues) -> None:
    spec = flags.required(values, "input")
    classifier = predict.load_classifier(values)
    from fisher_da_tf.commands.predict import evaluate

    score = evaluate(classifier, spec, predict.reading(values))
    print(f"Accuracy: {score.overall:.1%} ({score.right.sum()} of {score.counts.sum()})")
    print(f"Mean over classes: {score.class_mean:.1%}")
    if score.others:
        print(
            f"Accuracy over all examples: {score.of_all:.1%}, with {score.others} of other classes"
        )
    if score.others and classifier.unknown_name:
        print(f"Of those, {score.others_right} were called {classifier.unknown_name}.")
        print(
            f"H-score: {score.h_score:.1%} (the harmonic mean of that share and the mean over "
            "classes)"
        )

    print()
    names = classifier.class_names
    present = score.counts.nonzero()[0]
    width = max(len(names[index]) for index in present)
    for index in present:
        counts = f"{score.right[index]} of {score.counts[index]}"
        print(f"{names[index]:<{width}}  {score.by_class[index]:6.1%} ({counts})")
