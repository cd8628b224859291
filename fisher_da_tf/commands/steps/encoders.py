"""From a config to its encoder, and to the source examples that go with it."""

import dataclasses
import functools

import keras

from fisher_da_tf.backbones.backbone import Backbone
from fisher_da_tf.backbones.encoder import Encoder
from fisher_da_tf.backbones.loading import load_backbone
from fisher_da_tf.commands.steps.weighing import weighed
from fisher_da_tf.data.readers.class_names import are_class_names
from fisher_da_tf.data.sources import Sources
from fisher_da_tf.errors import UserError
from fisher_da_tf.runs.config import Config
from fisher_da_tf.training import devices
from fisher_da_tf.training.store import Store

_ENCODER_SETTINGS = (
    "backbone",
    "finetune",
    "last_blocks",
    "batch_norm",
    "pooling",
    "views",
    "precision",
)


def frozen_count_for(backbone: Backbone, config: Config, flag: str) -> int:
    """Returns how many stages stay frozen under the setting `finetune` or `refine`."""
    count = backbone.frozen_count(getattr(config, flag))
    if count is None:
        raise UserError(
            f"The last stage of {config.backbone} is not known, as it is for ResNet, ViT, DINOv2 "
            f"and SigLIP. Use --{flag}=none or --{flag}=all."
        )
    return count


def load_encoder(config: Config, source: Sources, inherited: Backbone | None = None) -> Encoder:
    """Loads the backbone, unless one is `inherited`, and decides how much of it is frozen."""
    keras.utils.set_random_seed(config.seed)
    vectors = source.vectors
    backbone = inherited or load_backbone(
        config.backbone,
        config.pooling,
        vectors,
        last_blocks=config.last_blocks,
        features=source.features,
    )
    backbone = dataclasses.replace(backbone, reduces_jpegs=True)
    frozen_count = frozen_count_for(backbone, config, "finetune")
    if config.backbone == "small_cnn" and config.views != "center":
        raise UserError("small_cnn sees whole images, and never mirrored. Use --views=center.")
    # Bfloat16 keeps under three digits, and the columns of a table often need more.
    is_exact = vectors is not None and config.precision == "auto"
    precision = "float32" if is_exact else devices.resolve_precision(config.precision)
    views = config.views if vectors is None else "center"
    return Encoder(backbone, frozen_count, views, precision, config.batch_norm)


class EncoderPool:
    """Loads encoders as `load_encoder` does, and a pretrained one only once."""

    def __init__(self, inherited: Backbone | None = None) -> None:
        self._inherited = inherited
        self._kept: dict[tuple[object, ...], Encoder] = {}

    def get(self, config: Config, source: Sources) -> Encoder:
        """Returns the encoder for a config."""
        training = {"finetune": config.finetune, "refine": config.refine, "student": config.student}
        for flag, value in training.items():
            if self._inherited and value not in ("", "none"):
                raise UserError(
                    f"--{flag}={value} needs the source's images, and the run in --source keeps "
                    f"only a summary of their vectors. Use --{flag}=none."
                )
        key = tuple(getattr(config, name) for name in _ENCODER_SETTINGS)
        encoder = self._kept.get(key) or load_encoder(config, source, self._inherited)
        if encoder.backbone.pretrained:
            self._kept = {key: encoder}
        return encoder

    def prepare(self, config: Config, store: Store) -> tuple[Encoder, Store]:
        """Weighs the store's sources, and returns what is kept of them with its encoder."""
        store = weighed(store, functools.partial(self.get, config))
        encoder = self.get(config, store.task.source)
        if are_class_names(store.task.source) and not encoder.backbone.text_encoder:
            raise UserError(
                f"--classes needs SigLIP 2 with its text encoder, and the backbone is "
                f"{config.backbone}. Use --config=accurate or --config=best."
            )
        return encoder, store
