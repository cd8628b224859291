"""From families on disk to cases, each of which is computed once."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import joblib
import numpy as np
import tensorflow as tf

from benchmarks.meta_model import cases, variants
from benchmarks.meta_model.cases import Case, make_case, recipes
from benchmarks.meta_model.variants import Domain, Pair
from fisher_da_tf import adaptation, files
from fisher_da_tf.commands.benchmark.families import pairs_of
from fisher_da_tf.commands.benchmark.reading import read_named_task
from fisher_da_tf.commands.benchmark.tasks import NamedTask
from fisher_da_tf.commands.steps.encoders import EncoderPool
from fisher_da_tf.progress import progress_bar
from fisher_da_tf.runs.config import Config
from fisher_da_tf.runs.config_files import load_config
from fisher_da_tf.training.store import Store


def collect_cases(
    families: Mapping[str, list[Path]],
    configs: Sequence[Config],
    folder: Path,
    parallel: joblib.Parallel,
) -> list[Case]:
    """Returns each family's cases. One of images has them under each config, and from names."""
    code = [
        *sorted(Path(adaptation.__file__).parent.rglob("*.py")),
        cases.__file__,
        variants.__file__,
    ]
    version = joblib.hash([files.digest(Path(path)) for path in code])
    cached = joblib.delayed(joblib.Memory(folder / version, verbose=0).cache(make_case))
    encoders = EncoderPool()
    found = []
    for config, family, domains in progress_bar(
        "Cases", "family", iterable=[*_jobs(families, configs)]
    ):
        tasks = pairs_of(family, domains)
        is_table = domains[0].is_file()
        kinds = {False: tasks}
        if not is_table and config.backbone == load_config().backbone:  # The default reads names.
            kinds[True] = [*{task.targets: task for task in tasks}.values()]
        for from_names, tasks in kinds.items():
            chosen = list(recipes(family, [task.name for task in tasks], from_names))
            pairs = {
                at: _vectors(tasks[at], config, encoders, from_names)
                for at in {each.pair for each in chosen}
            }
            found += parallel(cached(family, is_table, pairs[each.pair], each) for each in chosen)
    return [case for case in found if case]


def _jobs(
    families: Mapping[str, list[Path]], configs: Sequence[Config]
) -> Iterator[tuple[Config, str, list[Path]]]:
    for config in configs:
        for family, domains in families.items():
            if config is configs[0] or domains[0].is_dir():
                yield config, family, domains


def _vectors(named: NamedTask, config: Config, encoders: EncoderPool, from_names: bool) -> Pair:
    """Returns what a run adapts on, with both domains' classes."""
    inputs = read_named_task(named, config.reading, from_names)
    store = Store(inputs.task, tf.distribute.get_strategy(), config.cache_dir)
    encoder, store = encoders.prepare(config.for_data(inputs.task.target), store)
    source, target = store.examples(encoder)
    truth = inputs.truth.checks(np.arange(len(target))).labels
    return Domain(source.arrays.mean(axis=1), source.labels), Domain(
        target.arrays.mean(axis=1), truth
    )
