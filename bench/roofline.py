from pathlib import Path

from matplotlib.figure import Figure


def plot_roofline(path: Path, peak: float, bandwidth: float, points: list[tuple[float, float, float]]) -> None:
    """Each point is an op's FLOP for each byte, and then Gestalt's and PyTorch's GFLOP/s."""
    intensity, ours, theirs = zip(*points, strict=True)
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    low, high = min(*intensity, peak / bandwidth) / 2, max(*intensity, peak / bandwidth) * 2
    roof = f"Direct arithmetic, {peak:.0f} GFLOP/s; main memory, {bandwidth:.0f} GB/s"
    axes.loglog([low, peak / bandwidth, high], [low * bandwidth, peak, peak], color="black", label=roof)
    axes.vlines(intensity, theirs, ours, color="lightgrey", zorder=1)
    axes.scatter(intensity, ours, color="#0072b2", marker="o", label="Gestalt")
    axes.scatter(intensity, theirs, color="#d55e00", marker="x", label="PyTorch")
    axes.set(xlabel="Nominal FLOP for each byte", ylabel="Nominal GFLOP/s")
    axes.set_title("Convolutions and dense layers of the sweep, forward and backward")
    figure.legend(loc="outside lower center", ncols=3, frameon=False, columnspacing=1)
    figure.savefig(path, metadata={"Date": None})
