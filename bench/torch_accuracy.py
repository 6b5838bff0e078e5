"""Usage: torch_accuracy.py WORKLOAD FILE. Judges what accuracy.cpp saved against PyTorch in float64.

Prints the relative L2 errors of the output and of the worst gradient, Gestalt's and then PyTorch's own in float32.
"""

import argparse
import json
import sys

import torch_bench  # first: it starts the process again with a tuned allocator

# isort: split
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision import models

ROBUST_LAYERS = {"0": "conv1", "1": "bn1", "3": "layer1.0", "4": "layer2.0", "5": "layer3.0", "8": "fc"}


class Catch(torch_bench.Setup):
    """Keeps the network that a workload builds."""

    def forward(self, net: nn.Module) -> torch_bench.Forward:
        self.net = net
        return super().forward(net)


def network_of(workload: str) -> nn.Module:
    if workload.startswith("gpi-"):
        return models.get_model(workload.removeprefix("gpi-")).eval().requires_grad_(False)
    setup = Catch("nchw", argparse.Namespace(device="cpu", precision="fp32"))
    torch_bench.WORKLOADS[workload.replace("pathway-step", "pathway-noise-step")](setup)
    for layer in setup.net.modules():
        if isinstance(layer, nn.Dropout):
            layer.eval()
    return setup.net


def results(workload: str, ours: dict[str, Tensor], dtype: torch.dtype) -> dict[str, Tensor]:
    def our_name(name: str) -> str:
        layer, rest = name.split(".", 1)
        return f"{ROBUST_LAYERS[layer]}.{rest}" if workload == "robust-step" else name

    net = network_of(workload).to(dtype)
    net.load_state_dict({name: ours[f"state.{our_name(name)}"] for name in net.state_dict()})
    x = ours["input"].to(dtype, copy=True).requires_grad_("grad.input" in ours)
    output = net(x)
    output.backward(ours["error"].to(dtype))
    found = {f"grad.{our_name(name)}": weight.grad for name, weight in net.named_parameters()}
    found |= {"grad.input": x.grad, "output": output.detach()}
    return {name: value for name, value in found.items() if value is not None}


def errors(found: dict[str, Tensor], exact: dict[str, Tensor]) -> list[float]:
    each = {name: float((found[name] - value).norm() / value.norm()) for name, value in exact.items()}
    return [each.pop("output"), float(torch.tensor(list(each.values())).max())]


if __name__ == "__main__":
    name, saved = sys.argv[1], load_file(sys.argv[2])
    truth = results(name, saved, torch.float64)
    print(json.dumps(errors(saved, truth) + errors(results(name, saved, torch.float32), truth)))
