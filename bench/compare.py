"""Alternates Gestalt with PyTorch, and writes speed.md, speed.json and roofline.svg. `tools/bench compare` runs it."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
DENSE = ["gpi-resnet50", "gpi-resnet18", "robust-step", "autoencoder-step", "dense-step", "pathway-noise-step"]
WORKLOADS = [*DENSE, "pathway-step"]
AVX2 = {
    "GESTALT_ISA": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "TORCHINDUCTOR_CACHE_DIR": str(HERE.parent / "build" / "inductor-avx2"),  # or it takes code made for AVX-512
}
Row = dict[str, Any]


def run(command: Sequence[object], env: dict[str, str] | None = None) -> tuple[str, float]:
    """What a program prints, and its peak memory in MB."""
    with tempfile.TemporaryFile("w+") as errors:
        words = [str(word) for word in command]
        child = subprocess.Popen(words, env=os.environ | (env or {}), stdout=subprocess.PIPE, stderr=errors, text=True)
        assert child.stdout
        printed = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        errors.seek(0)
        complaints = errors.read()
    if status != 0:
        sys.exit(f"{' '.join(words)} failed:\n{complaints}")
    if "FAILED" in complaints:  # a set-up of the peer's was left out, which would flatter us
        print(complaints, file=sys.stderr)
    return printed, usage.ru_maxrss / 1024


class Comparison:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.torch_version = run([sys.executable, "-c", "import torch; print(torch.__version__)"])[0].strip()

    def ours(self, name: str, *options: object, env: dict[str, str] | None = None) -> tuple[float, float]:
        with tempfile.TemporaryDirectory() as folder:
            start = [self.args.gestalt, "bench", "--json", "--out", folder, "--seconds", self.args.seconds]
            printed, memory = run([*start, "--workloads", name, *options], env)
        return json.loads(printed)["workloads"][name]["ms"], memory

    def theirs(self, name: str, *options: object, env: dict[str, str] | None = None) -> tuple[Row, float]:
        start = [sys.executable, self.args.peer, "--seconds", self.args.seconds]
        printed, memory = run([*start, "--workloads", name, *options], env)
        return json.loads(printed)["workloads"][name]["setups"], memory

    def workloads(self, precision: str, env: dict[str, str] | None = None) -> list[Row]:
        """The first round tries all of PyTorch's set-ups. The later ones drop any that was half as slow again."""
        rows = []
        for name in WORKLOADS:
            ours: list[float] = []
            theirs: dict[str, list[float]] = {setup: [] for setup in ("nchw", "channels-last", "compiled")}
            for _ in range(self.args.rounds):
                times = self.theirs(name, "--precision", precision, "--setups", *theirs, env=env)[0]
                ours.append(self.ours(name, "--precision", precision, env=env)[0])
                theirs = {key: [*theirs[key], ms] for key, ms in times.items() if ms < 1.5 * min(times.values())}
            best = min(theirs, key=lambda setup: statistics.median(theirs[setup]))
            rows.append(ratio_row(name, "ms", ours, theirs[best]) | {"PyTorch's set-up": best})
        return [*rows, mean_row("geometric mean of the first six", rows[: len(DENSE)])]

    def sweep(self) -> list[Row]:
        seconds = self.args.seconds / 10
        command = [sys.executable, str(HERE / "torch_ops.py"), str(seconds)]
        timing = [f"--benchmark_min_time={seconds}", "--benchmark_format=json"]
        rows, points = [], []
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:
            assert peer.stdin and peer.stdout
            for line in (HERE / "sweep.txt").read_text().split():
                ours, theirs = [], []
                for _ in range(self.args.rounds):
                    print(line, file=peer.stdin, flush=True)
                    theirs.append(float(peer.stdout.readline()))
                    (result,) = json.loads(run([self.args.bench, "ops", line, *timing])[0])["benchmarks"]
                    ours.append(result["real_time"])
                rows.append(ratio_row(line, "ms", ours, theirs))
                if "nominal GFLOP" in result:
                    gflop_ms = result["nominal GFLOP"] * result["real_time"]
                    rates = [gflop_ms / statistics.median(times) for times in (ours, theirs)]
                    points.append((result["nominal GFLOP"] / result["GB"], rates[0], rates[1]))
        from roofline import plot_roofline  # late, because a child's peak memory counts this process's too

        peak, bandwidth = map(float, run([self.args.bench, "machine"])[0].split())
        plot_roofline(self.args.out / "roofline.svg", peak, bandwidth, points)
        return [*rows, mean_row("geometric mean", rows)]

    def attend(self) -> list[Row]:
        cases = [("paper", 1000, 32), ("wide", 1000, 36), ("wide", 100, 96), ("wide", 1, 36)]
        rows = []
        for model, count, side in cases:
            with tempfile.TemporaryDirectory() as folder:
                rows.append(self.attend_once(model, count, side, Path(folder)))
        return rows

    def attend_once(self, model: str, count: int, side: int, folder: Path) -> Row:
        """Under all ten goals. PyTorch gets its best set-up and batch size, and is timed warm, on the network alone."""
        pictures, out = folder / "pictures.npy", folder / "out"
        run([sys.executable, HERE / "digit_pairs.py", pictures, count, side])
        own = [self.args.gestalt, "attend", pictures, "--model", model, "--digit-height", 20, "--json", "--out", out]
        run(own)
        weights = HERE.parent / "weights" / "attention" / f"{model}.safetensors"
        command = [str(word) for word in (sys.executable, HERE / "torch_attend.py", weights, pictures, out, 0)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:

            def ask(setup: str) -> Row:
                assert peer.stdin and peer.stdout
                print(setup, file=peer.stdin, flush=True)
                return dict(json.loads(peer.stdout.readline()))

            batches = sorted({max(count // pieces, 1) for pieces in (50, 20, 5)})
            batch = min(batches, key=lambda size: ask(f"eager {size}")["ms"])
            best = min((f"eager {batch}", f"compiled {batch}"), key=lambda setup: ask(setup)["ms"])
            answers, attending, whole = [], [], []
            for _ in range(self.args.rounds):
                answers.append(ask(best))
                time.sleep(0.3)  # PyTorch's threads spin for a while after their work
                for _ in range(3):
                    start = time.perf_counter()
                    attending.append(json.loads(run(own)[0])["attending_ms"])
                    whole.append(1000 * (time.perf_counter() - start))
        return ratio_row(f"{model}, {count} of {side}x{side}", "ms", attending, [a["ms"] for a in answers]) | {
            "The whole command, ms": statistics.median(whole),
            "PyTorch's set-up and batch": best,
            "Difference": f"{answers[0]['gap']:.1e}",
            "Same digits": answers[0]["same digits"],
        }

    def memory(self) -> list[Row]:
        """The peak of each whole process. PyTorch gets its leaner eager set-up."""
        imports = run([sys.executable, self.args.peer, "--help"])[1]
        rows = []
        for name in WORKLOADS:
            theirs = min(self.theirs(name, "--setups", setup)[1] for setup in ("nchw", "channels-last"))
            row = ratio_row(name, "MB", [self.ours(name)[1]], [theirs])
            rows.append(row | {"PyTorch beyond its imports, MB": theirs - imports})
        return rows

    def accuracy(self) -> list[Row]:
        headings = ["Gestalt, output", "Gestalt, worst gradient", "PyTorch, output", "PyTorch, worst gradient"]
        rows = []
        for name in WORKLOADS:
            with tempfile.TemporaryDirectory() as folder:
                run([self.args.bench, "results", name, f"{folder}/results"])
                errors = json.loads(run([sys.executable, HERE / "torch_accuracy.py", name, f"{folder}/results"])[0])
            rows.append({"": name} | {key: f"{error:.1e}" for key, error in zip(headings, errors, strict=True)})
        return rows

    def scaling(self) -> list[Row]:
        rows = []
        for name in WORKLOADS:
            settings = (("--threads", 1), ("--threads", 2), ("--threads", 2, "--batch-factor", 10))
            rounds = [[self.ours(name, *options)[0] for options in settings] for _ in range(self.args.rounds)]
            one, two, tenfold = map(statistics.median, zip(*rounds, strict=True))
            rows.append({"": name, "Gain from a second thread": one / two, "Cost of 10 times the batch": tenfold / two})
        return rows


def ratio_row(name: str, unit: str, ours: list[float], theirs: list[float]) -> Row:
    own, peer = statistics.median(ours), statistics.median(theirs)
    row = {"": name, f"Gestalt, {unit}": own, f"PyTorch, {unit}": peer, "Ratio": peer / own}
    print(row, file=sys.stderr)
    return row


def mean_row(name: str, rows: list[Row]) -> Row:
    return {"": name, "Ratio": statistics.geometric_mean(row["Ratio"] for row in rows)}


def markdown(rows: list[Row]) -> str:
    def cell(value: object) -> str:
        return (f"{value:.0f}" if value >= 100 else f"{value:#.3g}") if isinstance(value, float) else str(value)

    lines = [list(rows[0]), ["---"] * len(rows[0]), *([cell(row.get(key, "")) for key in rows[0]] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


PARTS: dict[str, Callable[[Comparison], list[Row]]] = {
    "fp32": lambda job: job.workloads("fp32"),
    "bf16": lambda job: job.workloads("bf16"),
    "avx2": lambda job: job.workloads("fp32", AVX2),
    "attend": Comparison.attend,
    "memory": Comparison.memory,
    "sweep": Comparison.sweep,
    "accuracy": Comparison.accuracy,
    "scaling": Comparison.scaling,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench compare", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=["fp32", "sweep"])
    parser.add_argument("--rounds", type=int, default=3, help="turns that each side gets")
    parser.add_argument("--seconds", type=float, default=2, help="for each turn of a workload")
    parser.add_argument("--out", type=Path, default=Path("out/compare"))
    parser.add_argument("--peer", type=Path, default=HERE / "torch_bench.py")
    parser.add_argument("--gestalt", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--bench", type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    job = Comparison(args)
    results = {}
    page = f"# Gestalt against PyTorch {job.torch_version}, {len(os.sched_getaffinity(0))} threads\n"
    for part in (part for part in PARTS if part in args.parts):
        results[part] = PARTS[part](job)
        page += f"\n## {part}\n\n{markdown(results[part])}"
        for name, text in (("speed.md", page), ("speed.json", json.dumps(results, indent=2))):
            (args.out / f"{name}.part").write_text(text)
            (args.out / f"{name}.part").replace(args.out / name)
    print(page)


if __name__ == "__main__":
    main()
