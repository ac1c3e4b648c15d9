"""An outside check, by iperf3, that a shaped path carries its rate."""

import json
import subprocess
from collections.abc import Mapping

from testbed.emulator import wire
from testbed.emulator.commands import TIMEOUT_S, is_listening, run, wait_until
from testbed.emulator.sandbox import network_of
from testbed.fabric.graph import Gpu

PORT = 5201
FRAMES = 100  # enough that the shaper's burst adds only 3%


def goodput_bps(src: Gpu, dst: Gpu, pids: Mapping[str, int], rate_bps: float) -> float:
    """What one TCP stream delivers on a path that should carry `rate_bps`."""
    address = wire.address_from(src, dst)
    seconds = max(1, round(FRAMES * wire.frame_time_s(rate_bps)))
    with network_of(pids[dst.name]):
        server = subprocess.Popen(
            ["iperf3", "--server", "--bind", address, "--port", str(PORT)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
    try:
        wait_until(lambda: is_listening(server.pid, PORT), "iperf3 to listen")
        client = ["iperf3", "--client", address, "--port", str(PORT), "--time", str(seconds)]
        options = ["--json", "--no-delay", "--length", str(wire.FRAME_PAYLOAD_BYTES)]
        with network_of(pids[src.name]):
            report = json.loads(run(client + options, timeout_s=TIMEOUT_S + seconds))
    finally:
        server.kill()
        server.wait()
    return float(report["end"].get("sum_received", {}).get("bits_per_second", 0))
