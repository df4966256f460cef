"""The robust method beside its peers on one scan, each as a whole process, and the figure of their modes.

usage: python Testing/benchmarks/robust_peers.py SHARED SIMULATION OUT

plastimatch (Debian's or conda-forge's) registers the phases that the stock script reconstructs.
"""

import sys
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from matplotlib.figure import Figure
from measure import measure
from robust_cases import yardstick
from robust_scores import SCORES, row

STAGE = """[STAGE]
xform=bspline
impl=plastimatch
optim=lbfgsb
metric=mse
max_its={iterations}
regularization_lambda=0.005
grid_spac={grid} {grid} {grid}
res={shrink} {shrink} {shrink}
"""
STAGES = [(50, 60, 4), (50, 30, 2)]


def plastimatch(phases, out):
    """B-splines, in HU-like units."""
    out.mkdir(exist_ok=True)
    for n in range(6):
        sitk.WriteImage(sitk.ReadImage(phases / f"phase_{n}.nrrd") * (1000 / 0.017) - 1000, out / f"phase_{n}.nrrd")
    stages = "".join(STAGE.format(iterations=a, grid=b, shrink=c) for a, b, c in STAGES)
    runs = []
    for n in range(1, 6):
        files = f"[GLOBAL]\nfixed=phase_0.nrrd\nmoving=phase_{n}.nrrd\nvf_out=dvf_{n}.nrrd\n"
        (out / "register.txt").write_text(files + stages)
        runs.append(measure(["plastimatch", "register", "register.txt"], cwd=out))
    return sum(seconds for seconds, _ in runs), max(peak for _, peak in runs)


def draw(score, simulation, out):
    """An axial slice of one phase, and the second mode in the lung there."""
    points = np.load(simulation / "truth/motion.npz")["points"]
    height = points[np.abs(points[1:, 2] - 5).argmin() + 1, 2]
    shown = np.flatnonzero((points[:, 2] == height) & (np.rint(points[:, :2] / 4.5) % 2 == 0).all(1))
    true, stock = score.fields_of(simulation, 1, out / "stock")
    panels = [("Stock: FDK, then demons", "stock", stock), ("Robust", "robust", None), ("True motion", "robust", true)]
    figure, wanted = Figure((10.5, 4.4), layout="constrained"), score.modes(true)[0][1]
    for axes, (title, name, fields) in zip(figure.subplots(1, 3), panels):
        fields = score.fields_of(simulation, 1, out / name)[1] if fields is None else fields
        mode = score.modes(fields)[0][1]
        match = mode @ wanted
        arrows = (np.sign(match) * np.std(fields.reshape(6, -1) @ mode, ddof=1) * mode).reshape(-1, 3)[shown]
        image = sitk.ReadImage(out / name / "phase_2.nrrd")
        slab = sitk.GetArrayFromImage(image)[image.TransformPhysicalPointToIndex((0, 0, float(height)))[2]]
        low, high = np.percentile(slab[25:-25, 25:-25], [3, 97])
        half = -image.GetOrigin()[0] + 1
        axes.imshow(slab, "gray", vmin=low, vmax=high, extent=(-half, half, half, -half))
        style = {"color": "#ffb000", "angles": "xy", "scale_units": "xy", "scale": 0.2, "width": 0.005}
        quiver = axes.quiver(*points[shown, :2].T, *arrows[:, :2].T, **style)
        axes.set(title=title if fields is true else f"{title} (dot with truth {abs(match):.2f})")
        axes.set(xlim=(-85, 105), ylim=(105, -120), xticks=[], yticks=[])
        axes.title.set_fontsize(10)
    axes.quiverkey(quiver, 0.1, 0.03, 2, "2 mm", labelpos="E", labelcolor="white")
    figure.savefig(out / "robust.png", dpi=100)


def main(shared, simulation, out):
    score, scan = yardstick(shared, "score"), simulation / "course/day1"
    build = [sys.executable, "-m", "motionmodel", "build", scan, "--out"]
    measure([*build, out / "warm-up"])  # So that nobody waits for the disk, or for the compiler.
    runs = {
        "robust": lambda: measure([*build, out / "robust"]),
        "paper": lambda: measure([*build, out / "paper", "--method=paper"]),
        "stock": lambda: measure([sys.executable, shared / "yardstick/stock.py", simulation, 1, out / "stock"]),
        "plastimatch": lambda: plastimatch(out / "stock", out / "plastimatch"),
    }
    row("pipeline", "seconds", "peak_gb", *SCORES)
    for name, run in runs.items():
        (seconds, peak_bytes), figures = run(), score.score(simulation, 1, out / name)
        row(name, seconds, peak_bytes / 1e9, *(figures[key] for key in SCORES))
    draw(score, simulation, out)


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
