"""What several test files need: small fabrics, and the command run as a user runs it."""

import subprocess
import sys
from pathlib import Path

from testbed.fabric.clos import BUILDERS, Geometry

ROOT = Path(__file__).resolve().parents[1]
RAILBED = [sys.executable, "-m", "scenarios"]


def fabric(servers=8, gpus=4, stripes=2, spines=4, kind="rail-optimized", nic=8.0, **rates):
    """At the default rate a NIC sends one byte a second, which keeps the arithmetic plain."""
    geometry = Geometry(
        servers=servers,
        gpus_per_server=gpus,
        stripes=stripes,
        spines=spines,
        nic_rate_bps=nic,
        uplink_rate_bps=rates.get("uplink", nic),
        nvlink_rate_bps=rates.get("nvlink", 9 * nic),
    )
    return BUILDERS[kind](geometry)


def small(**keys):
    """8 ranks, with every hop between servers crossing a spine."""
    return {
        "fabric": {"servers": 4, "gpus_per_server": 2, "stripes": 2, "spines": 2},
        "workload": {"placement": "interleaved"},
        "routing": "rail",
    } | keys


def sets(*assignments):
    return [word for assignment in assignments for word in ("--set", assignment)]


def railbed(*arguments, wrapper=(), **options):
    command = [*wrapper, *RAILBED, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=170, cwd=ROOT, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done
