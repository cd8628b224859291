"""The pretrained backbones that have a short name, such as `--backbone=resnet50`.

To add a preset, add one line to `PRESETS`. No other file changes: the flag, `--help` and the error
messages all read this table.

1. Choose a model on huggingface.co whose weights are in safetensors or in KerasHub's format. It
   loads if `train --backbone=hf://owner/name` does. If not, that command lists the families that
   load, and `families.py` says how to add one.
2. Look up its full commit hash, so that the name always means the same weights:
   `python -c "import huggingface_hub as hub; print(hub.model_info('owner/name').sha)"`.
3. Add `"short_name": "hf://owner/name@hash"`.

The command line imports this file to answer `--help`, so it must import nothing itself.
"""

_SIGLIP_2 = "hf://google/siglip2-base-patch16-224@75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"

PRESETS = {
    "resnet18": "hf://timm/resnet18.a1_in1k@491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "resnet50": "hf://timm/resnet50.a1_in1k@767268603ca0cb0bfe326fa87277f19c419566ef",
    "resnet50_paper": "hf://timm/resnet50.tv_in1k@78f3ecfdb38e06d9b8397f662e7ab8fee96026fa",
    "dinov2_small": "hf://facebook/dinov2-small@ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "dinov2_base": "hf://facebook/dinov2-base@f9e44c814b77203eaa57a6bdbbd535f21ede1415",
    "siglip_base": "hf://google/siglip-base-patch16-224@7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "siglip2_base": _SIGLIP_2,
    "siglip2_quick": _SIGLIP_2,
}

# Transformers that see a smaller image than they were trained on, and so fewer tokens.
SIDES = {"siglip2_quick": 160}
