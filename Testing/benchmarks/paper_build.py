"""``motionmodel build --method paper`` against the stock RTK and SimpleITK script, each as a whole process.

usage: python Testing/benchmarks/paper_build.py YARDSTICK SIMULATION OUT [--no-stock]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import measure

DAY, REPEATS = "1", 3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("yardstick", "simulation", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--no-stock", action="store_true")
    given = parser.parse_args()

    def report(name, seconds, peak_bytes, folder):
        command = [sys.executable, given.yardstick / "score.py", given.simulation, DAY, folder]
        score = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        errors = f"{score['lung_error_mm']} | {score['tumour_error_mm']}"
        print(f"{name} | {seconds:.1f} | {peak_bytes / 1e9:.2f} | {errors}", flush=True)

    print("Pipeline | Time, s | Peak memory, GB | Lung error, mm | Tumour error, mm")
    scan, build = given.simulation / "course" / f"day{DAY}", [sys.executable, "-m", "motionmodel", "build"]
    for path in scan.iterdir():
        path.read_bytes()  # So that nobody waits for the disk.
    with tempfile.TemporaryDirectory() as cache:
        folders = [given.out / f"paper{number}" for number in range(REPEATS + 1)]
        first, *cached = [
            measure([*build, scan, "--method=paper", "--out", folder], env=os.environ | {"NUMBA_CACHE_DIR": cache})
            for folder in folders
        ]
    ours_s = statistics.median(seconds for seconds, _ in cached)
    report("paper, first run", *first, folders[0])
    report(f"paper, median of {REPEATS}", ours_s, max(peak for _, peak in cached), folders[-1])
    if not given.no_stock:
        stock = [sys.executable, given.yardstick / "stock.py", given.simulation, DAY, given.out / "stock"]
        stock_s, peak_bytes = measure(stock, stdout=None)
        report("stock", stock_s, peak_bytes, given.out / "stock")
        print(f"Ratio: {stock_s / ours_s:.1f}")


if __name__ == "__main__":
    main()
