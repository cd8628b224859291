"""From domains to what the trainable part of a model takes."""

import dataclasses
from pathlib import Path

import keras
import numpy as np
import platformdirs
import tensorflow as tf

from fisher_da_tf.backbones.cutting import Cut
from fisher_da_tf.backbones.loading import load_backbone
from fisher_da_tf.data.batches import Cropping
from fisher_da_tf.data.cache import ArrayCache
from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.images.extraction import extract
from fisher_da_tf.errors import UserError
from fisher_da_tf.training import devices
from fisher_da_tf.workflows.domains import Domains
from fisher_da_tf.workflows.settings.config import Config


@dataclasses.dataclass(frozen=True, eq=False)
class Inputs:
    """Both domains after the frozen part of the backbone.

    Attributes:
        source: Each example's views [N, V, ...] or, with `cropping`, its pixels [N, H, W, 3].
        target: The same.
    """

    domains: Domains
    cut: Cut
    source: np.ndarray
    target: np.ndarray

    @property
    def cropping(self) -> Cropping | None:
        """How training cuts views from stored pixels, if pixels are what is stored."""
        backbone = self.cut.backbone
        if self.cut.frozen_count or backbone.size is None:
            return None
        side = self.cut.view_shape[0]
        # Small images such as digits survive neither a tight crop nor a mirror.
        return Cropping(side, 0.08, True) if backbone.pretrained else Cropping(side, 0.75, False)


def load_cut(config: Config, domains: Domains, strategy: tf.distribute.Strategy) -> Cut:
    """Loads the backbone and decides how much of it is frozen."""
    keras.utils.set_random_seed(config.seed)
    vectors = domains.source.array if domains.source.is_vectors else None
    with strategy.scope():
        backbone = load_backbone(config.backbone, config.pooling, vectors)
    frozen_count = backbone.frozen_count(config.finetune if backbone.pretrained else "all")
    if frozen_count is None:
        raise UserError(
            f"The last stage of {config.backbone} is not known, as it is for ResNet and DINOv2. "
            "Use --finetune=none or --finetune=all."
        )
    if config.backbone == "small_cnn" and config.views != "center":
        raise UserError("small_cnn sees whole images, and never mirrored. Use --views=center.")
    # Bfloat16 keeps under three digits, and the columns of a table often need more.
    precision = (
        "float32" if vectors is not None and config.precision == "auto" else config.precision
    )
    views = config.views if vectors is None else "center"
    return Cut(backbone, frozen_count, views, devices.resolve_precision(precision))


def prepare_inputs(
    config: Config, domains: Domains, cut: Cut, strategy: tf.distribute.Strategy
) -> Inputs:
    """Runs the frozen prefix on every example that the cache does not hold yet."""
    source = _store(config, domains.source, domains.source_keys, cut, strategy)
    target = _store(config, domains.target, domains.target_keys, cut, strategy)
    return Inputs(domains, cut, source, target)


class InputsPool:
    """Prepares inputs for many runs, and loads a frozen backbone once for all of them."""

    def __init__(self, strategy: tf.distribute.Strategy) -> None:
        self._strategy = strategy
        self._frozen: dict[tuple[str, ...], Cut] = {}

    def get(self, config: Config, domains: Domains) -> Inputs:
        """Returns inputs whose backbone has its initial weights."""
        key = config.backbone, config.finetune, config.pooling, config.views, config.precision
        cut = self._frozen.get(key) or load_cut(config, domains, self._strategy)
        if cut.is_frozen:
            self._frozen = {key: cut}
        return prepare_inputs(config, domains, cut, self._strategy)


def _store(
    config: Config, domain: Domain, keys: np.ndarray, cut: Cut, strategy: tf.distribute.Strategy
) -> np.ndarray:
    size = cut.backbone.size
    if size is None:
        assert domain.array is not None
        return cut.encode_vectors(domain.array)
    root = Path(config.cache_dir or platformdirs.user_cache_dir("fisher-da-tf")).expanduser()
    cache = ArrayCache(root / cut.fingerprint, *cut.stored_spec())
    index, count = devices.worker_place(strategy)
    if count > 1:
        # Each worker fills its share of the cache. Any whose cache is its own does the rest below.
        if len(mine := np.arange(index, len(domain), count)):
            extract(domain.take(mine), keys[mine], cut.encode_images, cache, size, cut.batch_size)
        devices.wait_for_workers(strategy)
    return extract(domain, keys, cut.encode_images, cache, size, cut.batch_size)
