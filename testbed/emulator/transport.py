"""Make the kernel's TCP behave like RDMA: lossless, with a small fixed window and no slow start."""

from collections.abc import Mapping

from testbed.emulator import wire
from testbed.emulator.commands import batch
from testbed.emulator.sandbox import network_of, set_sysctl
from testbed.fabric.graph import NIC_NETWORK, Fabric

WINDOW_FRAMES = 14
# Recent kernels let a socket outgrow a route's window. This one is just under 128 KiB, so the
# handshake fixes a window scale of 1, which cannot express more.
WINDOW_BYTES = WINDOW_FRAMES * wire.FRAME_PAYLOAD_BYTES
BUFFER_BYTES = 2**22

SYSCTLS = {
    "ipv4.tcp_congestion_control": "reno",  # BBR and CUBIC read a queue as congestion
    "ipv4.tcp_slow_start_after_idle": 0,
    "ipv4.tcp_no_metrics_save": 1,  # one run must not teach the next
    "ipv4.tcp_early_retrans": 0,  # a tail-loss probe would resend frames that are only queued
    # Two cores can deliver a flow's frames out of order, which must not be taken for loss.
    "ipv4.tcp_sack": 0,
    "ipv4.tcp_reordering": 127,
    "ipv4.tcp_autocorking": 0,
    "ipv4.tcp_moderate_rcvbuf": 0,
    "ipv4.tcp_rmem": f"4096 {BUFFER_BYTES} {BUFFER_BYTES}",
    "ipv4.tcp_wmem": f"4096 {BUFFER_BYTES} {BUFFER_BYTES}",
}


def retransmit_timeout_s(rate_bps: float, flows: int) -> float:
    """Longer than a frame can wait behind the full windows of so many flows on one link."""
    return 1 + 2 * flows * WINDOW_FRAMES * wire.frame_time_s(rate_bps)


def tune(fabric: Fabric, pids: Mapping[str, int], timeout_s: float) -> None:
    options = (
        f"window {WINDOW_BYTES} initcwnd {WINDOW_FRAMES} initrwnd {WINDOW_FRAMES} "
        f"rto_min {timeout_s * 1000:.0f}ms"
    )
    routes = [f"route replace {NIC_NETWORK} via {wire.GATEWAY} dev nic onlink {options}"]
    if fabric.gpus_per_server > 1:
        nvlink_options = options.replace(f"window {WINDOW_BYTES}", f"window {4 * WINDOW_BYTES}")
        routes.append(f"route replace 192.168.0.0/24 dev nvlink {nvlink_options}")
    for pid in pids.values():
        with network_of(pid):
            for name, value in SYSCTLS.items():
                set_sysctl(name, value)
            batch("ip", routes)
