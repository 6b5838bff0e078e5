"""The attention models in PyTorch: times them on an array, and says how far Gestalt's results are from theirs.

Usage: torch_attend.py WEIGHTS PICTURES.npy GESTALT_OUT SECONDS. Each line on stdin is a set-up and a batch size, and
is answered by one line of JSON.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path

from torch_bench import median_ms  # first, because it sets up the allocator

# isort: split
import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

GOALS = 10
MISFIT_COST = 0.15


class Weights(nn.Module):
    """A state dict as functions, with each batch norm folded into the convolution before it."""

    def __init__(self, state: dict[str, Tensor]) -> None:
        super().__init__()
        for name in [key.removesuffix(".running_var") for key in state if key.endswith(".running_var")]:
            parent, _, number = name.rpartition(".")
            conv = "encoder.6" if parent == "encoder" else f"{parent}.{int(number) - 1}"
            mean, variance, gain, bias = (
                state[f"{name}.{k}"] for k in ("running_mean", "running_var", "weight", "bias")
            )
            state[f"{conv}.weight"], state[f"{conv}.bias"] = fuse_conv_bn_weights(
                state[f"{conv}.weight"], state.get(f"{conv}.bias"), mean, variance, 1e-5, gain, bias
            )
        for name, value in state.items():
            self.register_buffer(name.replace(".", "_"), value.detach())

    def pair(self, name: str) -> tuple[Tensor, Tensor]:
        name = name.replace(".", "_")
        return getattr(self, f"{name}_weight"), getattr(self, f"{name}_bias")

    def conv(self, name: str, x: Tensor, stride: int = 1, padding: int = 1) -> Tensor:
        return F.conv2d(x, *self.pair(name), stride, padding)

    def doubled(self, name: str, x: Tensor) -> Tensor:
        return F.conv_transpose2d(x, *self.pair(name), 2, 1)


class Paper(Weights):
    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        for layer in (0, 2, 4):
            x = self.conv(f"encoder.{layer}", x, 2).relu()
        count = len(x)
        code = self.conv("encoder.6", x, 1, 0).flatten(1).repeat_interleave(GOALS, 0)
        x = torch.cat([code, 8 * torch.eye(GOALS).repeat(count, 1)], 1)
        for layer in (0, 2):
            x = F.linear(x, *self.pair(f"selector.{layer}")).relu()
        x = F.conv_transpose2d(F.linear(x, *self.pair("selector.4"))[:, :, None, None], *self.pair("decoder.1"))
        for layer in (3, 5, 7):
            x = self.doubled(f"decoder.{layer}", x.relu())
        return x.sigmoid().reshape(count, GOALS, 32, 32), torch.zeros(count, GOALS)


class Wide(Weights):
    def see(self, look: str, x: Tensor) -> list[Tensor]:
        maps = [self.conv(f"{look}.up_fine.3", self.conv(f"{look}.up_fine.0", x, 2).relu()).relu()]
        for step in (f"{look}.up_middle", f"{look}.up_coarse"):
            x = self.conv(f"{step}.0", maps[-1], 2).relu()
            maps.append((x + self.conv(f"{step}.3.3", self.conv(f"{step}.3.0", x).relu())).relu())
        names = ("across_fine", "across_middle", "across_coarse", "evidence")
        return [self.conv(f"{look}.{name}", x, 1, 0) for name, x in zip(names, [*maps, maps[-1]], strict=True)]

    def gain(self, look: str, seen: list[Tensor], goals: Tensor) -> Tensor:
        """`goals` is one-hot, N x G x 10. The maps are broadcast over G, and never copied."""
        fine, middle, coarse, evidence = seen

        def by_goal(name: str) -> Tensor:
            weight, bias = self.pair(f"{look}.{name}")
            return F.linear(3 * goals, weight.flatten(1), bias)[:, :, None, None]

        def last(x: Tensor) -> Tensor:  # N x 1 x H x W x C
            return x.permute(0, 2, 3, 1)[:, None]

        def batch(x: Tensor) -> Tensor:
            return x.flatten(0, 1).permute(0, 3, 1, 2)

        def split(x: Tensor) -> Tensor:
            return x.permute(0, 2, 3, 1).unflatten(0, goals.shape[:2])

        where = (torch.einsum("ngc,nchw->nghw", goals, evidence)[..., None] / 2 + 1).sigmoid()
        weight, bias = self.pair(f"{look}.from_evidence")
        x = last(coarse) * (1 + by_goal("coarse_gain")) + (by_goal("coarse_bias") + bias) + where * weight.flatten()
        x = self.doubled(f"{look}.down_coarse.2", self.conv(f"{look}.down_coarse.0", batch(x.relu())).relu())
        x = batch(torch.addcmul(split(x), last(middle), 1 + by_goal("middle_gain")).relu())
        x = self.conv(f"{look}.down_middle.2", self.conv(f"{look}.down_middle.0", x).relu()).relu()
        x = batch((split(self.doubled(f"{look}.down_middle.4", x)) + last(fine)).relu())
        x = self.doubled(f"{look}.down_fine.2", self.conv(f"{look}.down_fine.0", x).relu())
        return x.sigmoid()[:, 0].unflatten(0, goals.shape[:2])

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        side = pictures.shape[-1]
        margin = -side % 8 // 2
        x = F.pad(pictures, [margin] * 4)
        seen = self.see("first", x)
        first_support = seen[3].logsumexp((2, 3))
        won = F.one_hot(first_support.argmax(1), GOALS).bool()
        rival = x * self.gain("first", seen, won[:, None].float())
        seen = self.see("second", torch.cat([x, x - rival], 1).contiguous(memory_format=torch.channels_last))
        others = x * self.gain("second", seen, torch.eye(GOALS).expand(len(x), -1, -1))
        selected = torch.where(won[:, :, None, None], rival, others)
        support = torch.where(won, first_support, (first_support + seen[3].logsumexp((2, 3))) / 2)
        return selected[..., margin : margin + side, margin : margin + side], support


def named(pictures: Tensor, selected: Tensor, support: Tensor) -> Tensor:
    pairs = torch.triu_indices(GOALS, GOALS, 1)
    misfit = ((selected[:, pairs[0]] + selected[:, pairs[1]]).clamp(max=1) - pictures).abs().sum((2, 3))
    return pairs.T[(support[:, pairs[0]] + support[:, pairs[1]] - MISFIT_COST * misfit).argmax(1)]


def main() -> None:
    weights, pictures, out, seconds = sys.argv[1:]
    torch.set_flush_denormal(True)
    torch.set_grad_enabled(False)
    state = load_file(weights)
    network = (Paper if "selector.0.weight" in state else Wide)(state).to(memory_format=torch.channels_last)
    x = torch.from_numpy(np.load(pictures))
    setups: dict[str, Callable[[Tensor], tuple[Tensor, Tensor]]] = {
        "eager": network,
        "compiled": torch.compile(network, dynamic=False, options={"freezing": True}),
    }
    for line in sys.stdin:
        setup, batch = line.split()

        def step(setup: str = setup, batch: str = batch) -> list[tuple[Tensor, Tensor]]:
            return [setups[setup](piece) for piece in x.split(int(batch))]

        ms = median_ms(step, "cpu", float(seconds))  # the network alone: naming the digits is not counted
        selected, support = (torch.cat(parts) for parts in zip(*step(), strict=True))
        ours = {name: torch.from_numpy(np.load(Path(out) / f"{name}.npy")) for name in ("selected", "digits")}
        gap = float((ours["selected"] - selected).norm() / selected.norm())
        same = float((ours["digits"].sort(1).values == named(x, selected, support)).all(1).float().mean())
        print(json.dumps({"ms": ms, "gap": gap, "same digits": same}), flush=True)


if __name__ == "__main__":
    main()
