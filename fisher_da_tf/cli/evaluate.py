"""Scores a run's model or an export on a labelled set."""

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
    if score.others and (name := classifier.unknown_name):
        print(f"Of those, {score.others_right} were called {name}. H-score: {score.h_score:.1%}")
    print()
    columns = classifier.class_names, score.by_class, score.right, score.counts
    rows = [row for row in zip(*columns, strict=True) if row[-1]]
    width = max(len(name) for name, *_ in rows)
    for name, accuracy, right, count in rows:
        print(f"{name:<{width}}  {accuracy:6.1%} ({right} of {count})")
