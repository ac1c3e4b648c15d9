"""An outside check: Gloo's own all-reduce, against the bound that the links' counters give.

It needs PyTorch. Started as a rank, this same file is the program that is timed.
"""

import json
import os
import re
import subprocess
import sys
import time

ELEMENTS, ROUNDS = 2**19, 3


def rank() -> None:
    import torch
    import torch.distributed as dist

    dist.init_process_group("gloo")
    tensor = torch.ones(ELEMENTS)
    dist.barrier()
    start = time.monotonic()
    for _ in range(ROUNDS):
        dist.all_reduce(tensor)
    dist.barrier()
    assert bool((tensor == dist.get_world_size() ** ROUNDS).all())
    print(f"took {time.monotonic() - start}")
    dist.destroy_process_group()


def main() -> None:
    from benchmarks.speed import RAILBED
    from benchmarks.targets import Targets

    targets = Targets()
    for variant in ("rail", "ecmp"):
        command = [*RAILBED, "exec", "examples/ddp.yaml", "--variant", variant, "--json"]
        done = subprocess.run(
            [*command, "--", sys.executable, __file__], capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(done.stderr)
        took_s = max(map(float, re.findall(r"took (\S+)", done.stderr)))
        (run,) = json.loads(done.stdout)["runs"]
        bound_s = run["predicted_s"]
        figure = (
            f"{variant}: {took_s:.2f} s, {took_s / bound_s:.3f} times the {bound_s:.2f} s "
            f"of its busiest link, which had {bound_s / run['ideal_s']:.1f} times a NIC's work"
        )
        targets.report(figure, "no less than 0.98 times", met=took_s >= 0.98 * bound_s)
    targets.exit()


if __name__ == "__main__":
    rank() if "RANK" in os.environ else main()
