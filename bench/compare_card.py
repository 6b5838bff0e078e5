"""Time the workloads on a card, beside PyTorch with cuDNN in its best set-up, and write the table of docs/gpu.md."""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

COMPILED = ["compiled-graph", "nchw-compiled-graph"]


def run_json(command: list[str]) -> dict[str, Any]:
    return dict(json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bench", required=True, help="the kernel bench, built with the CUDA back end")
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    ours = [args.bench, "--device", "cuda", "workloads"]
    peer = [sys.executable, str(Path(__file__).with_name("torch_bench.py")), "--device", "cuda"]
    if "GESTALT_DATA" in os.environ:
        peer += ["--fashion", f"{os.environ['GESTALT_DATA']}/fashion-mnist/train-images-idx3-ubyte.gz"]

    before = run_json(ours)
    # Compiling takes most of the time, so its caches are filled side by side. Nothing that is timed then counts.
    compilers = [
        subprocess.Popen(
            [*peer, "--workloads", name, "--setups", setup, "--seconds", "0", "--threads", "1"],
            env=os.environ | {"TORCHINDUCTOR_COMPILE_THREADS": "2"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        for name in before["workloads"]
        for setup in COMPILED
    ]
    for compiler in compilers:
        compiler.wait()
    theirs = run_json([*peer, "--seconds", "0.5"])
    after = run_json(ours)

    lines = ["| Workload | Gestalt, ms | Without replay | PyTorch, ms | Its best set-up | Speed-up |", "|---" * 6 + "|"]
    ratios = []
    for name, result in theirs["workloads"].items():
        own, eager = (
            statistics.mean(run["workloads"][name][key] for run in (before, after)) for key in ("ms", "eager")
        )
        ratios.append(result["ms"] / own)
        best = min(result["setups"], key=result["setups"].get)
        lines.append(f"| `{name}` | {own:.3f} | {eager:.3f} | {result['ms']:.3f} | {best} | {ratios[-1]:.2f} |")
    lines.append(
        f"\n{before['card']}; PyTorch {theirs['torch']}; geometric mean {statistics.geometric_mean(ratios):.2f}"
    )
    print("\n".join(lines))
    (args.out / "speed.json").write_text(json.dumps({"before": before, "torch": theirs, "after": after}, indent=2))


if __name__ == "__main__":
    main()
