"""Which runs a benchmark consists of."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from fisher_da_tf.commands.benchmark.tasks import NamedTask

STUDIES = (
    "suite",
    "names",
    "methods",
    "ablation",
    "source_fraction",
    "sensitivity",
    "skew",
    "kept_out",
    "validators",
    "labels",
    "shipping",
    "refining",
)
BASELINES = "baselines"  # The row of the study `suite` in which other tools run.
FORMS = {"": "none", "+td": "trace_difference", "+tr": "trace_ratio"}
SKEWS = ("partial", "long_tail")
LABEL_COUNTS = (10, 25, 50, 100)
SOURCE_FRACTIONS = (0.2, 0.5, 0.8, 1.0)

_PLAIN: dict[str, object] = {
    "center_domains": False,
    "pseudo_label_weight": 0,
    "class_shares": "source",
    "balance_source": 0,
    "max_gradient_norm": None,
    "transfer_weight": 1,
}
# From the paper's grid. With 31 classes, these two pull a feature about equally hard at first.
_FISHER_WEIGHTS = {"none": None, "trace_difference": 1e-4, "trace_ratio": 1}
_CRITERIA = ("none", "coral", "mmd", "adversarial", "dan", "jan", "mada", "cdan", "mcc")

# Each method is a change to the given config. The paper's systems drop what it does not have,
# and, as in its Table 3, a Fisher loss comes with the entropy term.
METHODS: dict[str, Mapping[str, object]] = {
    "config": {},
    "config-fisher": {"fisher": "none"},
    **{
        f"{'source' if criterion == 'none' else criterion}{suffix}": _PLAIN
        | {"transfer": criterion, "fisher": form, "entropy_weight": 0.1 if suffix else 0}
        | {"fisher_weight": _FISHER_WEIGHTS[form]}
        for suffix, form in FORMS.items()
        for criterion in _CRITERIA
    },
    # The entropy term without a Fisher loss, which the paper has for one task.
    **{
        f"{'source' if criterion == 'none' else criterion}+e": _PLAIN
        | {"transfer": criterion, "fisher": "none", "entropy_weight": 0.1}
        for criterion in _CRITERIA
    },
}
PAPER_METHODS = (
    *(
        f"{name}{suffix}"
        for suffix in ("", "+e", "+td", "+tr")
        for name in ("source", "coral", "mmd", "adversarial")
    ),
    "dan",
    "jan",
    "mada",
    "cdan",
)
ABLATION = {
    f"adversarial{suffix}, {'with' if weight else 'no'} entropy": {
        **METHODS[f"adversarial{suffix}"],
        "entropy_weight": weight,
    }
    for suffix in FORMS
    for weight in (0, 0.1)
}
SENSITIVITY = {
    "adversarial+tr": ("fisher_weight", (0.01, 0.1, 1, 10)),
    "adversarial+td": ("between_weight", (0, 0.5, 1, 5, 10)),
    "coral": ("transfer_weight", (1, 4, 10, 40, 400)),
}


@dataclasses.dataclass(frozen=True, eq=False)
class Trial:
    """One run, and the table and row that it counts towards.

    Attributes:
        settings: Changes to the given config.
        value: Its place on the horizontal axis of its study's plot.
        source_fraction: The share of each source class that it keeps.
        skew: How the target's classes are thinned out, if they are.
        from_names: Whether the source's class names take its place.
        keeps_out: Whether a third of the target is predicted but not adapted to.
        ships: Whether some of the target is held back, to make new batches of.
        taught: How many target labels it is given, as a user would give them after a first run.
        chosen: Whether `label` chooses those examples, or chance does.
        with_baseline: Whether the source-only model is a candidate, as it is in `train`.
        fisher_on_target: Whether a refining Fisher loss takes pseudo-labelled examples too.
        all_validators: Whether it records every validator, and so holds out source examples.
    """

    study: str
    row: str
    task: NamedTask
    seed: int
    settings: Mapping[str, object]
    value: float = 0.0
    source_fraction: float = 1.0
    skew: str | None = None
    from_names: bool = False
    keeps_out: bool = False
    ships: bool = False
    taught: int = 0
    chosen: bool = True
    with_baseline: bool = False
    fisher_on_target: bool = True
    all_validators: bool = False


@dataclasses.dataclass(frozen=True)
class Plan:
    """Studies over tasks and seeds. Those that the paper runs on one task use `main_task`."""

    studies: Sequence[str]
    methods: Sequence[str]
    tasks: Sequence[NamedTask]
    seeds: Sequence[int]
    label_counts: Sequence[int] = LABEL_COUNTS

    @property
    def main_task(self) -> NamedTask:
        """The paper's choice if it is among the tasks, or else the first."""
        return next((task for task in self.tasks if str(task) == "amazon→webcam"), self.tasks[0])

    def trials(self) -> list[Trial]:
        """Returns every run, seed by seed, so that a benchmark cut short has whole tables."""
        return [
            trial
            for seed in self.seeds
            for task in self.tasks
            for trial in self._candidates(task, seed)
            if trial.study in self.studies
        ]

    def _candidates(self, task: NamedTask, seed: int) -> Iterator[Trial]:
        yield Trial("suite", "config", task, seed, {}, with_baseline=True)
        if seed == self.seeds[0]:
            yield Trial("suite", BASELINES, task, seed, {})
        if Path(task.targets[0]).is_dir():
            yield Trial("names", "config", task, seed, {}, from_names=True, with_baseline=True)
        for name in self.methods:
            is_recipe = name.startswith("config")
            yield Trial("methods", name, task, seed, METHODS[name], with_baseline=is_recipe)
            yield Trial("validators", name, task, seed, METHODS[name], all_validators=True)
        yield Trial("kept_out", "config", task, seed, {}, keeps_out=True, with_baseline=True)
        yield Trial("shipping", "config", task, seed, {}, ships=True, with_baseline=True)
        refining = functools.partial(Trial, "refining", task=task, seed=seed, with_baseline=True)
        yield refining("frozen", settings={"refine": "none"})
        yield refining("no Fisher loss", settings={"refine": "all", "fisher": "none"})
        yield refining("on the source", settings={"refine": "all"}, fisher_on_target=False)
        yield refining("on both domains", settings={"refine": "all"})
        for skew in SKEWS:
            yield Trial("skew", skew, task, seed, {}, skew=skew, with_baseline=True)
        for row, count in itertools.product(("chosen", "random"), (0, *self.label_counts)):
            yield Trial(
                "labels",
                row,
                task,
                seed,
                {},
                count,
                taught=count,
                chosen=row == "chosen",
                with_baseline=True,
            )
        if task != self.main_task:
            return
        for row, settings in ABLATION.items():
            yield Trial("ablation", row, task, seed, settings)
        for suffix, share in itertools.product(FORMS, SOURCE_FRACTIONS):
            name = f"adversarial{suffix}"
            yield Trial("source_fraction", name, task, seed, METHODS[name], share, share)
        for name, (setting, values) in SENSITIVITY.items():
            for value in values:
                settings = {**METHODS[name], setting: value}
                yield Trial("sensitivity", name, task, seed, settings, value)
