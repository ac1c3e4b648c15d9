"""How long the commands take, and how much memory the default scenario needs."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

from benchmarks.targets import Targets

RAILBED = [sys.executable, "-m", "scenarios"]


def family_memory_bytes(root: int) -> int:
    """The proportional set size of a process and all its descendants."""
    family, total = {root}, 0
    for pid in sorted(int(path.name) for path in Path("/proc").glob("[0-9]*")):
        with suppress(OSError, IndexError):
            stat = Path(f"/proc/{pid}/stat").read_text()
            if pid == root or int(stat.rpartition(")")[2].split()[1]) in family:
                family.add(pid)
                rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
                total += int(rollup.split("Pss:")[1].split()[0]) * 1024
    return total


def seconds(*arguments: str) -> float:
    start = time.monotonic()
    subprocess.run([*RAILBED, *arguments], check=True, capture_output=True)
    return time.monotonic() - start


def main() -> None:
    targets = Targets()
    for arguments in (["--help"], ["validate", "ecmp-vs-rail"]):
        took_s = median(seconds(*arguments) for _ in range(5))
        targets.report(f"railbed {arguments[0]}: {took_s:.2f} s", "1 s", met=took_s < 1)
    with tempfile.TemporaryDirectory() as out:
        took_s = seconds("run", "--out", out)
        targets.report(f"the default scenario: {took_s:.0f} s", "30 s", met=took_s <= 30)
        took_s = median(seconds("report", out) for _ in range(3))
        targets.report(f"its report: {took_s:.1f} s", "3 s", met=took_s < 3)
    # A run of its own, because reading another process's memory map holds that process up.
    peak = 0
    with subprocess.Popen(
        [*RAILBED, "run", "--json"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        while process.poll() is None:
            peak = max(peak, family_memory_bytes(process.pid))
            time.sleep(1)
    targets.report(f"its peak memory: {peak >> 20} MiB", "1024 MiB", met=peak < 2**30)
    targets.exit()


if __name__ == "__main__":
    main()
