"""Scores a run's model or an export on a labelled set."""

from absl import flags as absl_flags

from fisher_da_tf.cli import flags, predict


def define_flags(values: absl_flags.FlagValues) -> None:
    predict.define_model_and_input(values)


def run(values: absl_flags.FlagValues) -> None:
    spec = flags.required(values, "input")
    scores = predict.load_predictor(values).evaluate(spec)
    right = sum(score.right for score in scores.values())
    count = sum(score.count for score in scores.values())
    mean = sum(score.right / score.count for score in scores.values()) / len(scores)
    print(f"Accuracy: {right / count:.1%} ({right} of {count})")
    print(f"Mean over classes: {mean:.1%}\n")
    width = max(map(len, scores))
    for name, score in scores.items():
        print(f"{name:<{width}}  {score.right / score.count:6.1%} ({score.right} of {score.count})")
