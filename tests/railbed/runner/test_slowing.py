"""How a RoCE run is fitted to the host: its clock, its payload and its rate."""

from dataclasses import replace

import pytest

from railbed import predict
from railbed.runner import slowing
from testbed.errors import TooLargeError
from tests.roce_rig import star
from tests.support import experiment_of


def ring(ranks, size, rate="100Gbps", **transport):
    return star(ranks, rate=rate, **transport) | {"workload": {"size": size}}


def test_the_clock_is_slowed_and_the_bytes_are_not():
    real = experiment_of(
        ring(4, "8MiB") | {"failures": [{"gpu": "s0g0", "speed": "50%", "at": "100us"}]}
    )
    ran = slowing.slowed(real, 50e6)
    assert (ran.roce.slowdown, ran.job.size_bytes, ran.roce.buffer_bytes) == (2000, 2**23, 32e6)
    assert (ran.latencies.cables_s.max(), ran.epochs[1].start_s) == pytest.approx((2e-3, 0.2))
    assert ran.ideal_s == pytest.approx(1.5 * 2048 * 4178 * 8 / 50e6)
    assert slowing.remarks(real, ran) == []


def test_a_small_payload_is_not_made_larger():
    assert slowing.slowed(experiment_of(ring(4, "4kB")), 50e6).job.size_bytes == 4000


@pytest.mark.parametrize("ranks", [2, 16, 64])
@pytest.mark.parametrize(
    "transport", [{}, {"preset": "hpcc"}, {"dcqcn": {"increase_interval": "200us"}}], ids=str
)
def test_a_long_payload_is_cut_but_outlasts_congestion_control(ranks, transport):
    real = experiment_of(ring(ranks, "1GiB", **transport))
    ran, own = slowing.slowed(real, 100e9), real.roce.control
    assert ran.job.size_bytes < 2**30 / 4 and "so it was cut" in slowing.remarks(real, ran)[0]
    recovery_s = (own.fast_recovery + 1) * own.increase_interval_s
    assert ran.ideal_s > recovery_s + 4 * own.decrease_interval_s + real.roce.ecn.max_bytes / 12.5e9


def test_a_payload_that_cannot_be_cut_far_enough_is_refused():
    real = experiment_of(ring(64, "8GiB", "400Gbps", dcqcn={"increase_interval": "5ms"}))
    with pytest.raises(TooLargeError, match="frames of data"):
        slowing.slowed(real, 400e9)


def test_variants_share_a_rate_unless_one_is_far_heavier():
    sizes = {"four": 4, "five": 5, "many": 32}
    variants = [replace(experiment_of(ring(n, "16MiB")), name=name) for name, n in sizes.items()]
    rates = slowing.auto_rates_bps(variants, 50_000)
    assert rates["four"] == rates["five"] > 4 * rates["many"]
    assert slowing.auto_rates_bps(variants, 100_000)["many"] == pytest.approx(
        2 * rates["many"], rel=0.1
    )


def test_the_model_counts_headers_and_cables_and_says_when_each_flow_ends():
    (only,) = predict(star(3, "0 -> 1 4096kB", "1 -> 2 4096kB at 1ms")).runs
    each_s = 2e-6 + 1000 * 4178 * 8 / 100e9
    times_s = [time_s for flow in only.flows for time_s in (flow.start_s, flow.end_s)]
    assert times_s == pytest.approx([0, each_s, 1e-3, 1e-3 + each_s])
    assert (only.transport, only.roce, only.links[0].pauses) == ("roce", None, None)
