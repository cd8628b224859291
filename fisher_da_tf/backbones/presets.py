"""The pretrained backbones that have a short name. `families` says how each kind is used."""

PRESETS = {
    "resnet18": "hf://timm/resnet18.a1_in1k",
    "resnet50": "hf://timm/resnet50.a1_in1k",
    "dinov2_small": "hf://facebook/dinov2-small",
    "dinov2_base": "hf://facebook/dinov2-base",
    "siglip_base": "hf://google/siglip-base-patch16-224",
    "siglip2_base": "hf://google/siglip2-base-patch16-224",
}
