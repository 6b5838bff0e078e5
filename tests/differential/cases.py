"""Random calls of every op, and what each is in PyTorch."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

PYTORCH: dict[str, Callable[..., Tensor]] = {
    "where": lambda mask, yes, no: torch.where(mask != 0, yes, no),
    "double": lambda x: x.double() + 0,
    # Gestalt passes error at the limits too, and PyTorch 2.16 does not.
    "clamp": lambda x, min, max: torch.where((min <= x) & (x <= max), x, x.detach().clamp(min, max)),
    "pow": lambda x, exponent: x ** torch.full_like(x, exponent),  # with a plain 0.5, -0 and -inf differ from C's
    "norm": torch.linalg.vector_norm,
    "flatten": lambda x: x.reshape(len(x), x.shape[1:].numel()),
    "slice": torch.ops.aten.slice,
    "cat": lambda *parts, dim: torch.cat(parts, dim),
    "stack": lambda *parts: torch.stack(parts),
    "global_avg_pool2d": lambda x: F.adaptive_avg_pool2d(x, 1),
    "global_max_pool2d": lambda x: F.max_pool2d(x, x.shape[2:]),
    "batch_norm": lambda x, mean, var, *rest, training: F.batch_norm(x, mean.clone(), var.clone(), *rest, training),
}


@dataclass
class Case:
    op: str
    inputs: list[Tensor]
    options: dict[str, Any] = field(default_factory=dict)
    constants: tuple[int, ...] = ()  # the inputs that have no gradient

    def in_pytorch(self, inputs: list[Tensor]) -> Tensor:
        function = PYTORCH.get(self.op) or getattr(F, self.op, None) or getattr(torch, self.op)
        # PyTorch 2.16 gets batch norm's gradient wrong if the weight is not contiguous.
        return function(*(x.contiguous() for x in inputs), **self.options)


def size(may_be_empty: bool = True) -> int:
    return 0 if may_be_empty and random.random() < 0.03 else random.choice([1, 1, 2, 3, 4, 5, 7, 8, 13, 16, 17, 33])


def shape(least_rank: int = 0) -> list[int]:
    sizes = [size() for _ in range(random.randint(least_rank, 5))]
    return sizes if torch.Size(sizes).numel() < 40_000 else shape(least_rank)


def values(*sizes: int) -> Tensor:
    """Smooth, or with many ties and zeros, or large."""
    x = torch.randn(sizes)
    return random.choice([x, x, (2 * x).round() / 2, x.relu(), 10 * x])


def stretchable(sizes: list[int]) -> list[int]:
    return [1 if random.random() < 0.25 else n for n in sizes[random.choice([0, 0, 1, 2]) :]]


def axis(sizes: list[int]) -> int:
    return random.randrange(-len(sizes), len(sizes))


def pair(low: int, high: int) -> list[int]:
    first = random.randint(low, high)
    return [first, random.choice([first, first, random.randint(low, high)])]


def unary(op: str) -> Case:
    x = values(*shape())
    options = {
        "clamp": {"min": -0.5, "max": random.choice([-0.5, 0, 1])},
        "pow": {"exponent": random.choice([-2, -0.5, 0, 0.5, 1, 2, 3, 2.5])},
        "dropout": {"p": random.choice([0, 1])},  # in between, each has its own random numbers
    }
    return Case(op, [x.abs() if op in ("log", "sqrt") and random.random() < 0.8 else x], options.get(op, {}))


def broadcasting(op: str) -> Case:
    sizes = shape()
    inputs = [values(*stretchable(sizes)) for _ in range(3 if op == "where" else 2)]
    return Case(op, inputs, constants=(0,) if op == "where" else ())


def along_axes(op: str) -> Case:
    sizes = shape(1)
    several = random.sample(range(len(sizes)), random.randint(1, len(sizes)))
    options: dict[str, Any] = {"dim": several if op in ("sum", "mean", "norm") else axis(sizes)}
    if "softmax" not in op and op != "argmax":
        options["keepdim"] = random.random() < 0.5
    return Case(op, [values(*sizes)], options)


def moving(op: str) -> Case:
    sizes = shape(1)
    dim, order = axis(sizes), random.sample(range(len(sizes)), len(sizes))
    if op in ("cat", "stack"):
        shapes = [sizes.copy() for _ in range(random.randint(1, 3))]
        for one in shapes if op == "cat" else []:
            one[dim] = size()
        return Case(op, [values(*one) for one in shapes], {"dim": dim} if op == "cat" else {})
    if op == "broadcast_to":
        return Case(op, [values(*stretchable(sizes))], {"size": sizes})
    start = random.randint(0, sizes[dim])
    options = {
        "reshape": {"shape": [sizes[i] for i in order[1:]] + [random.choice([-1, sizes[order[0]]])]},
        "permute": {"dims": order},
        "transpose": {"dim0": dim, "dim1": axis(sizes)},
        "slice": {"dim": dim, "start": start, "end": random.randint(start, sizes[dim]), "step": random.randint(1, 3)},
    }
    return Case(op, [values(*sizes)], options.get(op, {}))


def product(op: str) -> Case:
    depth, columns = (random.choice([size(op == "matmul"), size(False), 64, 130]) for _ in range(2))
    stack = [size() % 8 for _ in range(random.randint(0, 2))]
    if op == "linear":
        return Case(
            op, [values(*stack, size(), depth), values(columns, depth), values(columns)][: random.randint(2, 3)]
        )
    left = random.choice([[depth], [*stretchable(stack), size(), depth], [*stack, size(), depth]])
    right = random.choice([[depth], [depth, columns], [*stretchable(stack), depth, columns]])
    return Case(op, [values(*left), values(*right)])


def images(channels: int) -> Tensor:
    return values(random.choice([0] + 8 * [1, 2, 3]), channels, *pair(1, 24))


def convolution(op: str) -> Case:
    groups = random.choice([1, 1, 1, 1, 2, 3, 16])
    ins, outs = (random.choice([1, 1, 2, 4] if groups == 16 else [1, 3, 5, 16, 16, 17, 32, 48]) for _ in range(2))
    options = {"stride": pair(1, random.choice([1, 2, 3])), "padding": pair(0, 3), "groups": groups}
    options["dilation"] = pair(1, random.choice([1, 1, 3]))
    kernel = random.choice([[3, 3], pair(1, 7)])
    weight = values(groups * outs, ins, *kernel) if op == "conv2d" else values(groups * ins, outs, *kernel)
    if op != "conv2d":
        options["output_padding"] = [random.randrange(stride) for stride in options["stride"]]
    return Case(op, [images(groups * ins), weight, values(groups * outs)][: random.randint(2, 3)], options)


def pooling(op: str) -> Case:
    kernel = pair(1, 5)
    window = {"kernel_size": kernel, "stride": pair(1, 4), "padding": [random.randint(0, k // 2) for k in kernel]}
    return Case(op, [images(size(False))], {} if "global" in op else window)


def normalisation(op: str) -> Case:
    channels = size(False)
    x = random.choice([images(channels), values(size(), channels)])
    inputs = [x, values(channels), values(channels).abs() + 0.1, values(channels), values(channels)]
    return Case(op, inputs, {"training": random.random() < 0.5}, constants=(1, 2))


def loss(op: str) -> Case:
    options: dict[str, Any] = {"reduction": random.choice(["mean", "sum", "none"])}
    rows, classes, sizes = size(), size(False), shape()
    labels = torch.randint(classes, (rows,))
    if op == "one_hot":
        return Case(op, [labels], {"num_classes": classes})
    if op == "cross_entropy":
        options["label_smoothing"] = random.choice([0, 0.1])
        return Case(op, [values(rows, classes), random.choice([labels, values(rows, classes).softmax(1)])], options)
    output = values(*sizes).sigmoid() if op == "binary_cross_entropy" else values(*sizes)
    # PyTorch stops the logarithms at -100 in the loss, but not in the target's gradient.
    constants = (1,) if op == "binary_cross_entropy" and (output * (1 - output) == 0).any() else ()
    return Case(op, [output, torch.rand(sizes) if "binary" in op else values(*sizes)], options, constants)


FAMILIES: list[tuple[Callable[[str], Case], str]] = [
    (unary, "neg clamp abs sign square sqrt pow exp log sin cos relu sigmoid tanh dropout double"),
    (broadcasting, "add sub mul div maximum minimum greater eq where"),
    (along_axes, "sum mean norm amax amin argmax softmax log_softmax"),
    (moving, "reshape flatten permute transpose broadcast_to slice cat stack"),
    (product, "linear matmul"),
    (convolution, "conv2d conv_transpose2d"),
    (pooling, "max_pool2d avg_pool2d global_avg_pool2d global_max_pool2d"),
    (normalisation, "batch_norm"),
    (loss, "l1_loss mse_loss cross_entropy binary_cross_entropy binary_cross_entropy_with_logits one_hot"),
]


def scattered(x: Tensor) -> Tensor:
    """The same values, in another order in memory and with gaps."""
    order = random.sample(range(x.dim()), x.dim())
    room = torch.zeros([2 * x.shape[i] + 1 for i in order], dtype=x.dtype)[(slice(1, None, 2),) * x.dim()]
    return room.permute([order.index(i) for i in range(x.dim())]).copy_(x)


def random_case() -> Case:
    """Small families get more than their share, since they have most of the kernels."""
    make, ops = random.choices(FAMILIES, [len(ops.split()) + 6 for _, ops in FAMILIES])[0]
    case = make(random.choice(ops.split()))
    dtype = random.choice([torch.float32, torch.float32, torch.float32, torch.float64])
    case.inputs = [x.to(dtype).clone() if x.is_floating_point() else x for x in case.inputs]
    victim = random.choice(case.inputs)
    if random.random() < 0.2 and victim.is_floating_point() and victim.numel() > 0:
        for _ in range(random.randint(1, 3)):
            victim.view(-1)[random.randrange(victim.numel())] = random.choice([torch.nan, torch.inf, -torch.inf])
    case.inputs = [scattered(x) if random.random() < 0.3 and x.numel() < 5000 else x for x in case.inputs]
    return case
