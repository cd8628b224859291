"""Which families of networks load, as told by a model's config before its weights are fetched."""

from collections.abc import Mapping
from typing import Any

from fisher_da_tf.backbones import towers
from fisher_da_tf.backbones.presets import PRESETS
from fisher_da_tf.errors import UserError

# The `model_type` in a config of `transformers`, and how timm's `architecture` starts. KerasHub
# converts other types, but they take text, or come without their preprocessing.
_MODEL_TYPES = (*towers.READERS, "dinov2", "dinov2_with_registers", "swin")
_TIMM_PREFIXES = (
    "resnet",
    "csp",
    "dark",
    "densenet",
    "efficientnet",
    "hgnetv2",
    "mobilenet",
    "vgg",
)

_FAMILIES = f"""These can:
  by name: {", ".join(PRESETS)}, small_cnn, mlp
  from transformers, by hf:// or a folder: DINOv2, SigLIP, SigLIP 2 (not NaFlex), Swin, ViT
  from timm, likewise: CSPNet, DenseNet, EfficientNet, HGNetV2, MobileNet, ResNet, VGG
  a KerasHub preset or a .keras file that takes images alone"""


def unsupported_kind(config: Mapping[str, Any]) -> str | None:
    """Returns the kind of model that a `config.json` describes, if it is known not to load."""
    if "registered_name" in config:  # Only KerasHub can tell what its own classes take.
        return None
    model_type = config.get("model_type")
    if model_type:
        return None if model_type in _MODEL_TYPES else f"{model_type} in transformers"
    architecture = config.get("architecture")
    if architecture and not architecture.startswith(_TIMM_PREFIXES):
        return f"{architecture} in timm"
    return None


def refusal(handle: str, reason: str) -> UserError:
    """Returns the error for a model that cannot be a backbone. It lists those that can."""
    return UserError(f"--backbone={handle} {reason}, so it cannot be a backbone. {_FAMILIES}")
