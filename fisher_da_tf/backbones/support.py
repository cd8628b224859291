"""Which families of networks load, as told by a model's config before its weights are fetched."""

from collections.abc import Mapping
from typing import Any

from fisher_da_tf.backbones import preprocessing, towers
from fisher_da_tf.backbones.presets import PRESETS
from fisher_da_tf.errors import UserError

# The `model_type` in a config of `transformers`, and how timm's `architecture` starts. KerasHub
# converts other types, but they take text, or come without their preprocessing. Its HGNetV2
# leaves out the affine blocks of every checkpoint tagged `ssld`.
CONVERTED_TYPES = ("dinov2", "dinov2_with_registers", "swin")
TIMM_PREFIXES = (
    "resnet",
    # Not cspresnet: oneDNN gets a leaky ReLU wrong after a convolution and a residual sum.
    "cspdarknet",
    "dark",
    "densenet",
    "efficientnet",
    "mobilenetv3",
    "vgg",
)

_FAMILIES = f"""These can:
  by name: {", ".join(PRESETS)}, small_cnn, mlp
  from transformers, by hf:// or a folder: DINOv2, SigLIP, SigLIP 2 (not NaFlex), Swin, ViT
  from timm, likewise: CSPDarkNet, DarkNet, DenseNet, EfficientNet, MobileNetV3, ResNet, VGG
  a KerasHub preset or a .keras file that takes images alone"""


def unsupported_kind(config: Mapping[str, Any]) -> str | None:
    """Returns the kind of model that a `config.json` describes, if it is known not to load."""
    if "registered_name" in config:  # Only KerasHub can tell what its own classes take.
        return None
    model_type = config.get("model_type")
    if model_type:
        is_known = model_type in towers.READERS or model_type in CONVERTED_TYPES
        return None if is_known else f"{model_type} in transformers"
    architecture = config.get("architecture")
    if architecture and not architecture.startswith(TIMM_PREFIXES):
        return f"{architecture} in timm"
    return None


def refusal(handle: str, reason: str) -> UserError:
    """Returns the error for a model that cannot be a backbone. It lists those that can."""
    return UserError(f"--backbone={handle} {reason}, so it cannot be a backbone. {_FAMILIES}")


def lacks_preprocessing(handle: str) -> UserError:
    """Returns the error for a model whose files do not say what its input is."""
    return UserError(
        f"--backbone={handle} does not say how to scale pixels.\nPut its {preprocessing.FILE} in "
        "one folder with its other files, and give that. A KerasHub preset needs its image "
        "converter saved to it, and a model of timm a pretrained_cfg in its config.json."
    )
