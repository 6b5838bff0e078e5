"""Follows 20 steps of generative perceptual inference on real ResNets with PyTorch, given the same noise.

Run it with `tools/test --real-networks`.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
import torchvision
from compare import make_pictures, relative_errors
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.models.feature_extraction import create_feature_extractor

# The stage, noise, step and diffusion, in the authors' own units.
PRESETS = {
    "kanizsa": ("fc", 0.1, 0.5, 0.003),
    "neon": ("layer3", 0.8, 1.0, 0.003),
    "kanizsa-confidence": ("fc", 0.0, 0.5, 0.003),
    "target": ("fc", 0.0, 0.5, 0.003),
}


def infer(network: nn.Module, preset: str, stimulus: Tensor, draws: Tensor) -> Tensor:
    stage, noise, step, diffusion = PRESETS[preset]
    encode = create_feature_extractor(network.to(stimulus.dtype), {stage: "top"})
    reference = encode(stimulus + noise * draws[0])["top"]

    def objective(activity: Tensor) -> Tensor:
        if preset == "target":
            return -F.cross_entropy(activity - activity[0, 417], torch.tensor([417]))  # or 1 - p is all rounding
        if preset == "kanizsa-confidence":
            return F.cross_entropy(activity.expand(100, -1), reference[0].topk(100, largest=False).indices)
        return F.mse_loss(activity, reference, reduction="sum")

    x = stimulus
    for draw in draws[1:]:
        x = x.detach().requires_grad_()
        (gradient,) = torch.autograd.grad(objective(encode(x)["top"]), x)
        x = (x + step * gradient / (gradient.norm() + 1e-10) + diffusion * draw).clamp(0, 1)
    return x.detach()


def follows(program: str, name: str, preset: str, folder: Path) -> bool:
    """Errors are those of the change from stimulus to percept, against PyTorch in float64."""
    weights = hf_hub_download(f"timm/{name}.a1_in1k", "model.safetensors")
    network = torchvision.models.get_model(name).eval().requires_grad_(False)
    network.load_state_dict(load_file(weights))
    stimulus = make_pictures()[:1]

    def gestalt(dtype: torch.dtype) -> Tensor:
        np.save(folder / "stimulus.npy", stimulus.to(dtype).numpy())
        subprocess.run([program, weights, preset, folder], check=True)
        return torch.from_numpy(np.load(folder / "percept.npy"))

    percepts = [gestalt(torch.float64), gestalt(torch.float32)]
    draws = torch.from_numpy(np.load(folder / "noise.npy"))
    percepts.append(infer(network, preset, stimulus, draws))
    exact = infer(network, preset, stimulus.double(), draws.double())
    double, single, peer = relative_errors([x - stimulus for x in percepts], [exact - stimulus] * 3)
    # Steps feed on each other, so rounding grows. Float64 shows that the update is the same.
    passed = double < 1e-8 and single < max(1e-4, 3 * peer)
    print(f"{name:<10}{preset:<20}{double:9.1e}{single:9.1e}{peer:17.1e}{'' if passed else '  FAILED'}", flush=True)
    return passed


if __name__ == "__main__":
    print(f"{'network':<10}{'preset':<20}{'float64':>9}{'float32':>9}{'PyTorch float32':>17}")
    runs = [("resnet18", preset) for preset in PRESETS] + [("resnet50", "kanizsa")]
    with tempfile.TemporaryDirectory() as scratch:
        results = [follows(sys.argv[1], name, preset, Path(scratch)) for name, preset in runs]
    sys.exit(0 if all(results) else 1)
