"""Times PyTorch on lines of sweep.txt, read from stdin. Answers each with its best median milliseconds.

Each op runs forward and backward, as in ops.cpp, in both of PyTorch's layouts.
"""

import re
import sys
from collections.abc import Callable
from functools import partial

import torch_bench  # first: it starts the process again with a tuned allocator

# isort: split
import torch
import torch.nn.functional as F
from torch import Tensor

Shape = tuple[int, ...]
Op = Callable[..., Tensor]


def op_named(line: str) -> tuple[list[Shape], Op]:
    name, word = line.split("/")
    given = {letter: int(number) for letter, number in re.findall(r"([a-z])(\d+)", word)}
    n, c, h, o, k, s, d, g = (given.get(letter, 1) for letter in "nchoksdg")
    p, images, rows = given.get("p", 0), (n, c, h, given.get("w", h)), (n, c)
    labels, mean, variance = torch.randint(c, (n,)), torch.zeros(c), torch.ones(c)
    ops: dict[str, tuple[list[Shape], Op]] = {
        "conv2d": ([images, (o, c // g, k, k), (o,)], lambda x, w, b: F.conv2d(x, w, b, s, p, d, g)),
        "conv_transpose2d": ([images, (c, o, k, k), (o,)], lambda x, w, b: F.conv_transpose2d(x, w, b, s, p)),
        "linear": ([rows, (o, c), (o,)], F.linear),
        "max_pool2d": ([images], lambda x: F.max_pool2d(x, k, s, p)),
        "avg_pool2d": ([images], lambda x: F.avg_pool2d(x, k, s, p)),
        "batch_norm": ([images, (c,), (c,)], lambda x, w, b: F.batch_norm(x, mean, variance, w, b, training=True)),
        "relu": ([images], F.relu),
        "sigmoid": ([images], torch.sigmoid),
        "tanh": ([images], torch.tanh),
        "dropout": ([images], lambda x: F.dropout(x, 0.3)),
        "multiply": ([images, images], torch.mul),
        "mse_loss": ([images, images], F.mse_loss),
        "softmax": ([rows], lambda x: x.softmax(-1)),
        "cross_entropy": ([rows], lambda x: F.cross_entropy(x, labels)),
    }
    return ops[name]


def both_ways(op: Op, inputs: list[Tensor], error: Tensor) -> None:
    torch.autograd.grad(op(*inputs), inputs, error)


def best_ms(line: str, seconds: float) -> float:
    shapes, op = op_named(line)
    times = []
    for layout in (torch.contiguous_format, torch.channels_last)[: 2 if len(shapes[0]) == 4 else 1]:
        inputs = [torch.randn(shape) for shape in shapes]
        inputs = [(x.contiguous(memory_format=layout) if x.dim() == 4 else x).requires_grad_() for x in inputs]
        step = partial(both_ways, op, inputs, torch.randn_like(op(*inputs)))
        times.append(torch_bench.median_ms(step, "cpu", seconds))
    return min(times)


if __name__ == "__main__":
    torch.set_flush_denormal(True)
    for line in sys.stdin:
        print(best_ms(line.strip(), float(sys.argv[1])), flush=True)
