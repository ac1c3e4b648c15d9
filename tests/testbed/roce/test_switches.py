"""Buffers, PFC, ECN, the watchdog, the choice of path, and credits."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from railbed import load
from testbed.errors import InputError
from testbed.roce import frames
from tests.roce_rig import Rig, star
from tests.support import small

PFC = {"congestion_control": "none", "buffer": "1MB"}
FRAME = 4154
HEADROOM = 25_000 + 4 * 4194  # 2 us at 100 Gbps, and four frames


def leaves(*flows, routing="ecmp", spines=2, **transport):
    """Four leaves of two servers."""
    keys = star(8, *flows, **PFC | transport)
    return keys | {"fabric": keys["fabric"] | {"stripes": 4, "spines": spines}, "routing": routing}


def ring(*overrides):
    flows = [f"{n} -> {(n + 2) % 5} 2MB" for n in range(5)]
    keys = ("compare=", "expect=", "transport.congestion_control=none", "transport.buffer=1MB")
    return Rig("pfc-deadlock", *keys, f"workload.flows=[{', '.join(flows)}]", *overrides)


@st.composite
def congested(draw):
    """Any traffic on any tiers, with the smallest buffer that is accepted, or a little more."""
    pairs = st.tuples(st.integers(0, 7), st.integers(0, 2)).filter(lambda x: x[0] != x[1])
    sizes = st.sampled_from([4, 1000, 4100, 150_000, 400_000])
    flows = [
        f"{a} -> {b} {draw(sizes)}B at {draw(st.integers(0, 9999))}ns"
        for a, b in draw(st.lists(pairs, min_size=3, max_size=10))
    ]
    keys = leaves(
        *flows,
        routing=draw(st.sampled_from(["ecmp", "spray", "adaptive", "scheduled"])),
        spines=draw(st.integers(1, 3)),
        congestion_control=draw(st.sampled_from(["none", "dcqcn"])),
        buffer_share=draw(st.sampled_from(["1/16", "1/2", 1, 8])),
        timeout="1s",
    )
    keys["fabric"] |= {
        "link_latency": draw(st.sampled_from(["0", "100ns", "1us", "5us"])),
        "uplink_rate": draw(st.sampled_from(["25Gbps", "100Gbps", "400Gbps"])),
    }
    keys["transport"]["buffer"] = "4B"
    with pytest.raises(InputError, match="the least is") as refusal:
        load(keys)
    least = load(
        star(2, buffer=str(refusal.value).split()[-1].rstrip("."), pfc=False, buffer_share=1)
    )
    keys["transport"]["buffer"] = least.transport.buffer + draw(st.sampled_from([0, 50_000]))
    return keys


@settings(max_examples=40)
@given(congested())
def test_pfc_with_enough_headroom_drops_nothing(keys):
    rig = Rig(keys).run()
    assert rig.right and not rig.total("drops") and not rig.nics.counters.resent_frames
    assert not rig.switches.find_deadlocks()
    assert all(x.shared == x.in_headroom == 0 for x in rig.switches.inlets.values())


def test_with_half_a_round_trip_of_headroom_it_does_drop():
    rig = Rig(star(5, **PFC, headroom="12kB")).run()
    assert rig.total("drops") > 0 and rig.total("pauses") > 0 and rig.right


@pytest.mark.parametrize("senders", [2, 8])
@pytest.mark.parametrize("share", [1 / 8, 1])
def test_each_sender_is_paused_at_its_share_of_what_is_free(senders, share):
    flows = [f"{n} -> 0 2MB" for n in range(1, senders + 1)]
    rig = Rig(star(senders + 1, *flows, **PFC, buffer_share=share)).run()
    shared = 1e6 - len(rig.experiment.fabric.ports["leaf0"]) * HEADROOM
    each = share * shared / (1 + senders * share)  # it solves each = share * (shared - all)
    assert senders * (each - FRAME) < rig.peak() < senders * (each + HEADROOM)
    assert rig.time_s == pytest.approx(senders * 2e6 * 8 / 0.98 / 100e9, rel=0.01)


def test_without_pfc_a_queue_drops_at_its_share_and_frames_are_sent_again():
    rig = Rig(star(5, **PFC, pfc=False)).run()
    assert rig.peak() == pytest.approx(1e6 / 9, abs=2 * FRAME)
    assert rig.nics.counters.resent_frames >= rig.total("drops") > 0 == rig.total("pauses")
    assert rig.right and rig.time_s > 2 * rig.experiment.ideal_s


def test_a_paused_nic_starts_no_frame_and_its_pauses_are_those_on_the_wire():
    rig = Rig(star(5, **PFC))
    sent, back = rig.tap("s1g0", "leaf0"), rig.tap("leaf0", "s1g0")
    rig.run()
    delay_s = 1e-6 + 84 * 8 / 100e9
    pauses = [(at + delay_s, frames.quanta_of(x)) for at, x in back if x[12:14] == b"\x88\x08"]
    stopped = [(at, until) for (at, quanta), (until, _) in pairwise(pauses) if quanta]
    assert stopped and not any(a + 1e-9 < at < b - 1e-9 for a, b in stopped for at, _ in sent)
    link = rig.link("s1g0", "leaf0")
    assert rig.series("pauses")[-1, link] == len(stopped)
    assert rig.series("paused_time")[-1, link] / 1e12 == pytest.approx(
        sum(b - a for a, b in stopped)
    )


def test_a_long_pause_is_renewed_before_it_runs_out():
    slow = [{"link": ["leaf0", "s0g0"], "speed": "1%"}]
    keys = star(9, *(f"{n} -> 0 200kB" for n in range(1, 9)), **PFC, timeout="1s")
    rig = Rig(keys | {"failures": slow})
    back = rig.tap("leaf0", "s1g0")
    quanta = [frames.quanta_of(x) for _, x in (rig.run(), back)[1] if x[12] == 0x88]
    assert (65535, 65535) in pairwise(quanta) and rig.right and not rig.total("drops")


def test_pauses_spread_upstream_and_stop_a_flow_that_goes_elsewhere():
    incast = [f"{n} -> 0 3MB" for n in (1, 2, 4, 5)]
    times_s = []
    for flows in (["3 -> 6 1MB"], ["3 -> 6 1MB", *incast]):
        rig = Rig(leaves(*flows, spines=1), "fabric.uplink_rate=400Gbps").run()
        times_s.append(rig.flow_ends_s[0])
    first = (rig.series("pauses") > 0).argmax(axis=0)
    chain = [rig.link(*x) for x in (("spine0", "leaf0"), ("leaf1", "spine0"), ("s3g0", "leaf1"))]
    assert rig.series("pauses")[-1, chain].all() and [*first[chain]] == sorted(first[chain])
    assert times_s[1] > 2 * times_s[0]


@pytest.mark.parametrize(
    ("queued", "chance"), [(100_000, 0), (250_000, 0.1), (400_000, 0.2), (400_001, 1)]
)
def test_the_chance_of_a_mark_follows_the_queue(queued, chance):
    buffer = Rig(star(2)).port("leaf0", "s0g0").buffer
    capable, plain = (bytes(15) + bytes([frames.DATA | ecn]) for ecn in (0b10, 0))
    assert np.mean([buffer.marks(capable, queued) for _ in range(9999)]) == pytest.approx(
        chance, abs=0.015
    )
    assert not buffer.marks(plain, queued)


def test_a_cycle_of_buffers_stops_and_is_found():
    rig = ring("transport.watchdog=off").run(0.001)
    (deadlock,) = rig.switches.find_deadlocks()
    assert [rig.experiment.fabric.links[x].src for x in deadlock.links] == [*"abcde"]
    before = rig.delivered[-1]
    assert rig.run(0.005).delivered[-1] == before and not rig.total("drops")
    assert rig.switches.find_deadlocks() == [deadlock] and deadlock.start_s < 0.001


def test_the_watchdog_ends_a_deadlock_by_dropping():
    rig = ring("transport.watchdog=200us").run()
    assert rig.right and rig.total("drops") == rig.switches.watchdog_drops > 0
    first = rig.switches.deadlocks[0]
    assert first.end_s - first.start_s == pytest.approx(200e-6, rel=0.15)


def test_a_deadlock_is_never_announced_in_a_ring_that_goes_on():
    flows = [f"{n} -> {(n + 2) % 5} 2MB" for n in range(4)]
    rig = ring("transport.watchdog=off", f"workload.flows=[{', '.join(flows)}]")
    while not rig.run(rig.schedule.now / 1e12 + 1e-6).ranks.finished():
        assert not rig.switches.find_deadlocks()
    assert rig.total("pauses") > 0


@pytest.mark.parametrize("routing", ["ecmp", "rail", "planned", "spray"])
def test_links_carry_the_flows_of_the_models_routes(routing):
    keys = small(transport="roce", routing=routing, workload={"kind": "all-to-all", "size": "1MiB"})
    x = (rig := Rig(keys).run()).experiment
    expected = x.routes[0].on_links(x.workload.flows.size_bytes)
    assert rig.series("sent_bytes")[-1] == pytest.approx(expected, rel=0.025)


def test_ecmp_hashes_the_udp_port():
    keys = leaves() | {"workload": {"kind": "send-recv", "size": "64kB", "qps": 16}}
    rig = Rig(keys)
    seen = [rig.tap("leaf0", spine) for spine in ("spine0", "spine1")]
    rig.run()
    ports = [{x[34:36] for _, x in own if x[42] < 0x11} for own in seen]
    assert all(ports) and not ports[0] & ports[1] and len(ports[0] | ports[1]) == 16


def test_adaptive_routing_avoids_a_slow_uplink_and_spraying_does_not():
    slow = {"failures": [{"link": ["leaf0", "spine0"], "speed": "10%"}]}
    spray, adaptive = (
        Rig(leaves("0 -> 2 2MB", routing=x) | slow).run() for x in ("spray", "adaptive")
    )
    assert spray.time_s == pytest.approx(5 * spray.experiment.ideal_s, rel=0.03)
    assert adaptive.time_s == pytest.approx(adaptive.experiment.ideal_s, rel=0.06)
    assert not spray.nics.counters.resent_frames and not spray.nics.counters.naks


def test_a_scheduled_incast_waits_at_the_ingress_and_crosses_only_on_credit():
    flows = [f"{n} -> 0 500kB" for n in range(2, 8)]
    sprayed = Rig(leaves(*flows, routing="spray", buffer="32MB")).run()
    rig = Rig(leaves(*flows, routing="scheduled", buffer="32MB", congestion_control="dcqcn"))
    out = [rig.tap("leaf1", spine) for spine in ("spine0", "spine1")]
    back = [rig.tap(spine, "leaf1") for spine in ("spine0", "spine1")]
    rig.run()
    assert rig.peak() < 10 * FRAME < sprayed.peak() / 10 and rig.peak("peak_held_bytes") > 300_000
    assert rig.time_s == pytest.approx(sprayed.time_s, rel=0.03) and not rig.total("ecn_marks")
    grants = [
        (at, frames.CREDIT.unpack_from(x, 42)[1])
        for own in back
        for at, x in own
        if x[36:38] == (1021).to_bytes(2)
    ]
    sent = 0
    for at, frame in sorted(x for own in out for x in own if x[1][15] >> 2 == 26):
        assert sent < max(total for granted_at, total in grants if granted_at < at)
        sent += len(frame) + 24
    assert sent > 1_000_000


@pytest.mark.parametrize("routing", ["ecmp", "spray", "adaptive", "scheduled", "flowlet"])
@pytest.mark.parametrize(
    "failure",
    [
        {"link": ["leaf0", "spine0"], "at": "30%"},
        {"switch": "spine1", "at": "20%", "until": "60%"},
        {"link": ["leaf1", "s2g0"], "at": "30%", "until": "70%"},
    ],
    ids=["uplink", "spine", "nic"],
)
def test_a_job_survives_a_failure_that_loses_frames(routing, failure):
    keys = leaves(routing=routing, timeout="200us") | {"failures": [failure]}
    rig = Rig(keys | {"workload": {"kind": "all-to-all", "size": "1MiB"}}).run()
    assert rig.right and rig.nics.counters.resent_frames >= rig.total("drops") > 0
    assert rig.time_s < 2e-3


@pytest.mark.parametrize("fabric", [{"planes": 2}, {"nvlink_failover": True}], ids=str)
def test_a_connection_moves_to_another_port_when_its_own_dies(fabric):
    keys = small(transport={"kind": "roce", "timeout": "50us"}, workload={"size": "2MiB"})
    keys["fabric"] |= fabric
    keys["failures"] = [{"link": ["s0g0", "leaf0"], "at": "30%"}]
    rig = Rig(keys).run()
    sent = rig.series("sent_bytes")[:, rig.link("s0g0", "leaf0")]
    assert rig.right and 0 < sent[len(sent) // 2] == sent[-1]
