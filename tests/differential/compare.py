"""Usage: compare.py RUN_OPS [CASES [SEED]]. Holds every op and gradient to PyTorch, on each instruction set."""

import json
import os
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from cases import Case, random_case
from safetensors import safe_open
from torch import Tensor

# These may have NaN and infinity in other places than PyTorch, but a NaN in their input may not vanish.
SPREADING = {"conv2d", "conv_transpose2d", "linear", "matmul", "batch_norm", "binary_cross_entropy_with_logits"}
# The sign of a NaN is 0 in PyTorch, and NaN here.
SIGNED = {"sign", "abs", "l1_loss"}

Results = dict[str, Tensor]


def pytorch_results(case: Case, wanted: list[int], error: Tensor, exact: bool) -> Results:
    inputs = [(x.double() if exact and x.is_floating_point() else x).detach() for x in case.inputs]
    for i in wanted:
        inputs[i].requires_grad_()
    y = case.in_pytorch(inputs)
    gradients = torch.autograd.grad(y, [inputs[i] for i in wanted], error.to(y.dtype)) if wanted else []
    return {"": y.detach()} | {f".{i}": gradient for i, gradient in zip(wanted, gradients, strict=True)}


class Trial:
    """A case with an error to send back, and what PyTorch gets in the case's own type and in float64."""

    def __init__(self) -> None:
        self.case = case = random_case()
        self.wanted: list[int] = []
        self.error = torch.zeros(0)
        self.own: Results = {}
        try:
            case.in_pytorch([x.double() if x.is_floating_point() else x for x in case.inputs])  # checks more
            y = case.in_pytorch(case.inputs)
        except (RuntimeError, ValueError, IndexError):
            return
        if y.is_floating_point() and case.op != "sign":
            free = [i for i, x in enumerate(case.inputs) if x.is_floating_point() and i not in case.constants]
            self.wanted = [i for i in free if random.random() < 0.85]
            self.error = torch.randn(y.shape, dtype=y.dtype)
        self.own, self.exact = (pytorch_results(case, self.wanted, self.error, exact) for exact in (False, True))

    def tensors(self) -> Results:
        return {str(i): x for i, x in enumerate(self.case.inputs)} | {"error": self.error}

    def is_finite(self) -> bool:
        return all(x.isfinite().all() for x in self.case.inputs)

    def uses_nan(self) -> bool:
        """A weight that meets only padding is not used."""
        holds = [bool(x.isnan().any()) for x in self.case.inputs]
        if self.case.op == "conv2d" and holds[1]:
            x, weight = self.case.inputs[:2]
            return bool(self.case.in_pytorch([torch.ones(x.shape), weight.isnan().float()]).any())
        return any(holds)

    def faults(self, ours: Results, refusal: str) -> list[str]:
        if refusal:  # an empty batch has no statistics, though PyTorch lets it through
            return [refusal] if self.own and (self.case.op != "batch_norm" or self.case.inputs[0].numel() > 0) else []
        if not self.own:  # PyTorch refuses NaN as a probability
            return [] if not self.is_finite() and ours[""].isnan().any() else ["not refused"]
        return [f"{part}: {fault}" for part in self.own if (fault := self.fault(part, ours[part]))]

    def fault(self, part: str, ours: Tensor) -> str:
        """How our result differs from PyTorch's by more than it may; empty if it does not."""
        own, exact, found = self.own[part].double(), self.exact[part].double(), ours.double()
        if found.shape != own.shape:
            return f"shape {list(found.shape)}, not {list(own.shape)}"
        if self.case.op in SIGNED and not self.is_finite():
            found = found.where(~found.isnan() | (own != 0), 0)
        if self.case.op in SPREADING and not self.is_finite():
            if self.uses_nan() and own.isnan().any() and not found.isnan().any():
                return "a NaN vanished"
        elif not torch.equal(found.isnan(), own.isnan()):
            return "a NaN vanished" if (own.isnan() & ~found.isnan()).any() else "a NaN appeared"
        elif not torch.equal(found[own.isinf() | found.isinf()], own[own.isinf() | found.isinf()]):
            return "another infinity"
        both = found.isfinite() & own.isfinite() & exact.isfinite()
        gap, own_gap = (found - exact)[both].norm(), (own - exact)[both].norm()
        # A sum that cancels is judged against values of 0.01.
        scale = max(exact[both].norm(), 0.01 * both.sum().sqrt())
        share = 1e-4 if self.case.inputs[0].dtype == torch.float32 else 1e-10
        return "" if gap <= max(share * scale, 3 * own_gap) else f"values, off by {gap / scale:.1e}"


def run_batch(program: str, trials: dict[str, Trial], folder: Path, tally: Counter[str]) -> None:
    asked = {
        number: {
            "op": trial.case.op,
            "options": trial.case.options,
            "inputs": len(trial.case.inputs),
            "wanted": trial.wanted,
            "channels_last": {name: 1 for name, x in trial.tensors().items() if x.dim() == 4 and random.random() < 0.5},
        }
        for number, trial in trials.items()
    }
    files = [folder / name for name in ("cases.json", "inputs.pt", "results.safetensors")]
    files[0].write_text(json.dumps(asked))
    torch.save({number: trial.tensors() for number, trial in trials.items()}, files[1])
    isas = ["baseline"]
    for isa in isas:
        said = subprocess.check_output([program, *files], env=os.environ | {"GESTALT_ISA": isa}, text=True)
        isas += [other for other in said.split() if other not in isas]
        with safe_open(files[2], "pt") as results:
            for name in (name for name in results.keys() if name.endswith("00")):  # noqa: SIM118
                np.testing.assert_array_equal(
                    np.load(f"{files[2]}{name}.npy"), results.get_tensor(name).numpy(), strict=True
                )
            refusals = results.metadata() or {}
            for number, trial in trials.items():
                parts = [] if number in refusals else trial.own or [""]
                faults = trial.faults(
                    {part: results.get_tensor(number + part) for part in parts}, refusals.get(number, "")
                )
                tally[f"run on {isa}"] += 1
                if faults:
                    tally["FAILED"] += 1
                    shapes = [list(x.shape) for x in trial.case.inputs]
                    print(isa, number, trial.case.op, shapes, trial.case.options, trial.is_finite(), faults)


def main(program: str, count: str = "12000", seed: str = "0") -> bool:
    random.seed(int(seed))
    torch.manual_seed(int(seed))
    tally: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for first in range(0, int(count), 500):
            trials = {str(number): Trial() for number in range(first, min(first + 500, int(count)))}
            for trial in trials.values():
                tally["refused by PyTorch"] += not trial.own
                tally["with NaN or infinity"] += not trial.is_finite()
                tally["empty"] += any(x.numel() == 0 for x in trial.case.inputs)
                tally["not contiguous"] += not all(x.is_contiguous() for x in trial.case.inputs)
            run_batch(program, trials, Path(folder), tally)
    print(f"PyTorch {torch.__version__}; cases: {dict(tally)}")
    return tally["FAILED"] == 0


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
