"""A congestion control that needs no ECN: it sends one window in each round trip."""


class CongestionControl:
    """One is made for each queue pair. Times are those of real hardware."""

    def __init__(self, line_rate_bps: float, window_kb: float = 100) -> None:
        self.rate_bps, self.window_bits = line_rate_bps, 8000 * window_kb

    def on_ack(self, now_s: float, rtt_s: float) -> None:
        self.rate_bps = self.window_bits / rtt_s
