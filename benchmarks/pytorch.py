"""The same architectures in PyTorch: the fastest precision, channels last, eager or compiled."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
import torch._inductor.config
import transformers
from PIL import Image

from benchmarks import workload
from benchmarks.workload import Work

DTYPE = torch.bfloat16 if workload.has_bfloat16() else torch.float32


def step(batch_norm: str, mode: str) -> Work:
    """One step with the task loss alone, on images that are ready in memory."""
    network = _network("resnet50").train(batch_norm == "batch")
    head = torch.nn.Sequential(torch.nn.Linear(2048, 256), torch.nn.Linear(256, workload.CLASSES))
    weights = [*network.parameters(), *head.parameters()]
    optimizer = torch.optim.SGD(weights, 1e-5, momentum=0.9, weight_decay=5e-4, nesterov=True)
    pixels = torch.randn(2 * workload.BATCH, 224, 224, 3).permute(0, 3, 1, 2)
    labels = torch.arange(len(pixels)) % workload.CLASSES
    network = torch.compile(network, disable=mode == "eager")

    def work() -> None:
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=DTYPE is torch.bfloat16):
            logits = head(network(pixels).pooler_output.flatten(1))
        torch.nn.functional.cross_entropy(logits.float(), labels).backward()
        optimizer.step()

    return work


def features(backbone: str, kind: str, mode: str) -> Work:
    """From files to vectors. Compiling also freezes the weights, which folds and packs them."""
    torch._inductor.config.freezing = True
    network = torch.compile(_network(backbone).eval().to(DTYPE), disable=mode == "eager")
    paths = workload.photos(kind)
    side = 224 if backbone.startswith("siglip") else 256
    centre = slice(side // 2 - 112, side // 2 + 112)
    pool = ThreadPoolExecutor(os.cpu_count())

    def load(path: Path) -> np.ndarray:
        with Image.open(path) as image:
            image.draft("RGB", (side, side))
            resized = image.convert("RGB").resize((side, side), Image.Resampling.BILINEAR)
        return np.asarray(resized)[centre, centre]

    @torch.no_grad()
    def work() -> None:
        for start in range(0, len(paths), 16):
            pixels = torch.from_numpy(np.stack([*pool.map(load, paths[start : start + 16])]))
            network(pixels.permute(0, 3, 1, 2).to(DTYPE) / 64 - 2).pooler_output.float().numpy()

    return work


def peak() -> Work:
    """As many operations as a ResNet-50 step, in large matrix products."""
    side = round((workload.RESNET50_STEP_FLOP / 2 / 12) ** (1 / 3) / 64) * 64
    matrix = torch.randn(side, side).to(DTYPE)
    rows = torch.randn(round(workload.RESNET50_STEP_FLOP / 2 / 12 / side**2), side).to(DTYPE)
    return lambda: [(rows @ matrix).shape for _ in range(12)]


def _network(name: str) -> torch.nn.Module:
    """Returns ResNet-50 v1.5, SigLIP or DINOv2-small. Their weights do not change their speed."""
    if name == "resnet50":
        network = transformers.ResNetModel(transformers.ResNetConfig())
    elif name.startswith("siglip"):
        network = transformers.SiglipVisionModel(transformers.SiglipVisionConfig())
    else:
        sizes = {"hidden_size": 384, "num_attention_heads": 6, "patch_size": 14, "image_size": 224}
        network = transformers.Dinov2Model(transformers.Dinov2Config(**sizes))
    return network.to(memory_format=torch.channels_last)
