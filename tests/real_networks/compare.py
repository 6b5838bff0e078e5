"""Compares logits and input gradients of real ResNets, in every container, with a float64 run of PyTorch.

Run it with `tools/test --real-networks`.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import torchvision
from checkpoint_layouts import save_as_tar, save_like_robustness
from huggingface_hub import hf_hub_download
from matplotlib.cbook import get_sample_data
from PIL import Image
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torchvision.transforms.functional import center_crop, resize, to_tensor

MEAN = torch.tensor([0.485, 0.456, 0.406], dtype=torch.float64)
DEVIATION = torch.tensor([0.229, 0.224, 0.225], dtype=torch.float64)

CONTAINERS: dict[str, Callable[[nn.Module, Path], None]] = {
    "safetensors": lambda network, path: save_file(network.state_dict(), path),
    "zip": lambda network, path: torch.save(network.state_dict(), path),
    "legacy": lambda network, path: torch.save(network.state_dict(), path, _use_new_zipfile_serialization=False),
    "dill": lambda network, path: save_like_robustness(network, MEAN.float(), DEVIATION.float(), path),
    "tar": lambda network, path: save_as_tar(network.state_dict(), path),
}


def make_pictures() -> Tensor:
    """Four views of a photograph, and four pictures of noise."""
    photo = to_tensor(Image.open(get_sample_data("grace_hopper.jpg")))
    views = [center_crop(resize(photo, side), 224) for side in [224, 256, 320, 448]]
    return torch.cat([torch.stack(views).clamp(0, 1), torch.rand(4, 3, 224, 224)])


def run_pytorch(network: nn.Module, pictures: Tensor, dtype: torch.dtype) -> list[Tensor]:
    x = pictures.to(dtype, copy=True).requires_grad_()
    logits = network.to(dtype)((x - MEAN.to(dtype)[:, None, None]) / DEVIATION.to(dtype)[:, None, None])
    return [logits.detach(), torch.autograd.grad(logits.square().sum(), x)[0]]


def relative_errors(results: list[Tensor], exact: list[Tensor]) -> list[float]:
    return [float((result - truth).norm() / truth.norm()) for result, truth in zip(results, exact, strict=True)]


def run_gestalt(program: Path, network: Path, pictures: Tensor) -> tuple[list[Tensor], float]:
    """The results, and the seconds that loading took."""
    folder = network.parent
    np.save(folder / "pictures.npy", pictures.numpy())
    seconds = float(subprocess.run([program, network, folder], check=True, stdout=subprocess.PIPE).stdout)
    return [torch.from_numpy(np.load(folder / name)) for name in ["logits.npy", "gradient.npy"]], seconds


def compare(name: str, program: Path, folder: Path) -> bool:
    network = torchvision.models.get_model(name).eval().requires_grad_(False)
    network.load_state_dict(load_file(hf_hub_download(f"timm/{name}.a1_in1k", "model.safetensors")))
    torch.manual_seed(0)
    pictures = make_pictures()
    exact = run_pytorch(network, pictures, torch.float64)
    peer = relative_errors(run_pytorch(network, pictures, torch.float32), exact)
    print(f"{name:<10}{'(PyTorch)':<13}{'float32':<9}{peer[0]:9.1e}{peer[1]:10.1e}")

    def agrees(container: str, dtype: torch.dtype, allowed: list[float]) -> bool:
        path = folder / f"{name}-{container}"
        CONTAINERS[container](network, path)
        results, seconds = run_gestalt(program, path, pictures.to(dtype))
        errors = relative_errors(results, exact)
        passed = all(error <= limit for error, limit in zip(errors, allowed, strict=True))
        run = f"{name:<10}{container:<13}{str(dtype).removeprefix('torch.'):<9}"
        figures = f"{errors[0]:9.1e}{errors[1]:10.1e}{path.stat().st_size / 1e6:6.0f}{seconds:9.3f}"
        print(run + figures + ("" if passed else "  FAILED"), flush=True)
        return passed

    # Where a ReLU or a pooling window is nearly tied, any float32 run may send the error down another path. That
    # loosens the limit on gradients, so a run in float64 follows, which has no such excuse.
    single = [agrees(container, torch.float32, [max(1e-4, 3 * error) for error in peer]) for container in CONTAINERS]
    return agrees("zip", torch.float64, [1e-10, 1e-10]) and all(single)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="gestalt_logits")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the checkpoints")
    arguments = parser.parse_args()
    print(f"{'network':<10}{'container':<13}{'type':<9}{'logits':>9}{'gradient':>10}{'MB':>6}{'load, s':>9}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        passed = [compare(name, arguments.program, folder) for name in ["resnet18", "resnet50"]]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
