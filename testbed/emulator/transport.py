"""Make the kernel's TCP behave like RDMA: lossless, with a small fixed window and no slow start."""

from collections.abc import Mapping
from pathlib import Path

from testbed.emulator import wire
from testbed.emulator.commands import batch
from testbed.emulator.sandbox import network_of, set_sysctl
from testbed.fabric.graph import NIC_NETWORK, Fabric

WINDOW_FRAMES = 14
# Recent kernels let a socket outgrow a route's window. This one is just under 128 KiB, so the
# handshake fixes a window scale of 1, which cannot express more.
WINDOW_BYTES = WINDOW_FRAMES * wire.FRAME_PAYLOAD_BYTES
BUFFER_BYTES = 2**22
LONGEST_TIMEOUT_S = 100  # the kernel allows no more than 120

SYSCTLS = {
    "ipv4.tcp_congestion_control": "reno",  # BBR and CUBIC read a queue as congestion
    "ipv4.tcp_slow_start_after_idle": 0,
    "ipv4.tcp_no_metrics_save": 1,  # one run must not teach the next
    "ipv4.tcp_early_retrans": 0,  # a tail-loss probe would resend frames that are only queued
    # Spraying, and even two cores, deliver frames out of order, which must not be taken for loss.
    # So only the timeout recovers from a real one.
    "ipv4.tcp_sack": 0,
    "ipv4.tcp_reordering": 127,
    "ipv4.tcp_max_tw_buckets": 0,  # the next run may use the same ports
    "ipv4.tcp_autocorking": 0,
    "ipv4.tcp_moderate_rcvbuf": 0,
    "ipv4.tcp_rmem": f"4096 {BUFFER_BYTES} {BUFFER_BYTES}",
    "ipv4.tcp_wmem": f"4096 {BUFFER_BYTES} {BUFFER_BYTES}",
}


def retransmit_timeout_s(queued_s: float, *, expecting_loss: bool) -> float:
    """Longer than a frame can spend queued. After a loss, it is also how long a flow stalls."""
    return 0.1 + queued_s if expecting_loss else 1 + 2 * queued_s


def tune(fabric: Fabric, pids: Mapping[str, int], timeout_s: float) -> None:
    def options(window_bytes: int, timeout_s: float) -> str:
        start = f"initcwnd {WINDOW_FRAMES} initrwnd {WINDOW_FRAMES}"
        timeout_ms = min(timeout_s, LONGEST_TIMEOUT_S) * 1000
        return f"window {window_bytes} {start} rto_min {timeout_ms:.0f}ms"

    nic = options(WINDOW_BYTES, timeout_s)
    routes = [f"route replace {NIC_NETWORK} via {wire.GATEWAY} dev nic onlink {nic}"]
    if fabric.gpus_per_server > 1:  # larger frames, so a larger window and longer queues
        nvlink = options(4 * WINDOW_BYTES, max(1, 4 * timeout_s))
        routes.append(f"route replace 192.168.0.0/24 dev nvlink {nvlink}")
    for pid in pids.values():
        with network_of(pid):
            for name, value in SYSCTLS.items():
                set_sysctl(name, value)
            batch("ip", routes)


def retransmits(pids: Mapping[str, int]) -> int:
    """How many frames TCP has sent again, on all GPUs, since the fabric was built."""
    total = 0
    for pid in pids.values():
        lines = Path(f"/proc/{pid}/net/snmp").read_text().splitlines()
        names, values = (line.split() for line in lines if line.startswith("Tcp:"))
        total += int(values[names.index("RetransSegs")])
    return total
