"""Tiny random SigLIP and ViT folders in the layout of `transformers`, and an image for them.

The reference vectors in `test_towers.py` are what `transformers` makes of exactly these.
"""

import json

import numpy as np
from safetensors.numpy import save_file

SIDE, WIDTH, HIDDEN = 24, 6, 10
_SIZES = {"hidden_size": WIDTH, "intermediate_size": HIDDEN, "num_attention_heads": 2}
_SIZES |= {"image_size": SIDE, "patch_size": 8}
_NORM, _SQUARE, _PATCHES = (WIDTH,), (WIDTH, WIDTH), (WIDTH, 3, 8, 8)
_PERCEPTRON = {"mlp.fc1": (HIDDEN, WIDTH), "mlp.fc2": (WIDTH, HIDDEN)}


def image(side):
    """Returns [1, side, side, 3] whole pixels: waves that differ by place and by colour."""
    y, x, colour = np.meshgrid(*[np.arange(side) / side] * 2, np.arange(3), indexing="ij")
    return np.round(127.5 + 127.5 * np.sin((5 + 9 * colour) * x * y + 11 * x))[None].astype("uint8")


def tensors(family):
    """Returns the weights by name."""
    prefix, shapes = {"siglip": _siglip, "vit": _vit}[family]()
    rng, found = np.random.RandomState(0), {}  # Its stream is the same in every NumPy.
    for name, shape in shapes.items():
        is_scale = len(shape) == 1 and name.endswith("weight")
        spread = 0.1 if len(shape) == 4 else 0.8
        found[prefix + name] = (is_scale + rng.uniform(-spread, spread, shape)).astype("float32")
    return found


def write(folder, family, weights=None, config=(), preprocessing=(), depth=2):
    """Writes a model, with other weights or more keys if they are given, and returns its folder."""
    sizes = _SIZES | {"num_hidden_layers": depth}
    keys = {"model_type": family, **({"vision_config": sizes} if family == "siglip" else sizes)}
    folder.mkdir(exist_ok=True)
    save_file(weights or tensors(family), folder / "model.safetensors", {"format": "pt"})
    (folder / "config.json").write_text(json.dumps(keys | dict(config)))
    scaling = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.5], "size": SIDE}
    (folder / "preprocessor_config.json").write_text(json.dumps(scaling | dict(preprocessing)))
    return str(folder)


def _siglip():
    block = {"layer_norm1": _NORM, "layer_norm2": _NORM, **_PERCEPTRON}
    block |= {f"self_attn.{name}_proj": _SQUARE for name in ("q", "k", "v", "out")}
    return "vision_model.", {
        **_modules("", {"embeddings.patch_embedding": _PATCHES, "post_layernorm": _NORM}),
        "embeddings.position_embedding.weight": (9, WIDTH),
        **_modules("encoder.layers.0.", block),
        **_modules("encoder.layers.1.", block),
        **_modules("head.", {"attention.out_proj": _SQUARE, "layernorm": _NORM, **_PERCEPTRON}),
        "head.attention.in_proj_weight": (3 * WIDTH, WIDTH),
        "head.attention.in_proj_bias": (3 * WIDTH,),
        "head.probe": (1, 1, WIDTH),
    }


def _vit():
    block = {f"attention.attention.{name}": _SQUARE for name in ("query", "key", "value")}
    block |= {"attention.output.dense": _SQUARE, "layernorm_before": _NORM}
    block |= {"intermediate.dense": (HIDDEN, WIDTH), "output.dense": (WIDTH, HIDDEN)}
    block |= {"layernorm_after": _NORM}
    return "vit.", {
        **_modules("", {"embeddings.patch_embeddings.projection": _PATCHES, "layernorm": _NORM}),
        "embeddings.cls_token": (1, 1, WIDTH),
        "embeddings.position_embeddings": (1, 10, WIDTH),
        **_modules("encoder.layer.0.", block),
        **_modules("encoder.layer.1.", block),
    }


def _modules(prefix, shapes):
    return {
        f"{prefix}{name}.{kind}": shape if kind == "weight" else shape[:1]
        for name, shape in shapes.items()
        for kind in ("weight", "bias")
    }
