"""Queue pairs: their times by arithmetic, and what they do when frames are lost or late."""

import struct
from itertools import count, pairwise
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testbed.roce import frames
from tests.roce_rig import Rig, star
from tests.support import ALGORITHMS, small

FRAME_S = (4096 + 82) * 8 / 100e9


def psn(frame):
    return int.from_bytes(frame[51:54])


def dropping(*numbers):
    """Loses the frames with these places in the stream."""
    places = count()
    return lambda frame: None if next(places) in numbers else frame


@pytest.mark.parametrize("size", [4096, 65536, 2**20, 2**22])
@pytest.mark.parametrize(("stripes", "cables"), [(1, 2), (2, 4)])
def test_a_lone_message_takes_its_latency_and_its_serialisation(size, stripes, cables):
    rig = Rig(star(2, f"0 -> 1 {size}B"), f"fabric.stripes={stripes}").run()
    # Each switch stores a whole frame before it forwards it.
    assert rig.time_s == pytest.approx(
        cables * 1e-6 + (size / 4096 + cables - 1) * FRAME_S, rel=0.003
    )


def test_a_ring_takes_the_textbook_time_with_its_headers():
    keys = star(8) | {"workload": {"size": "4MiB"}}
    assert Rig(keys).run().time_s == pytest.approx(2 * 7 / 8 * 1024 * FRAME_S, rel=0.01)


@pytest.mark.parametrize(("kind", "algorithm"), ALGORITHMS)
@pytest.mark.parametrize("routing", ["ecmp", "scheduled"])
def test_every_collective_leaves_the_right_data(kind, algorithm, routing):
    workload = {"kind": kind, "algorithm": algorithm, "size": "100kB", "placement": "interleaved"}
    assert Rig(small(transport="roce", routing=routing, workload=workload)).run().right


def test_a_message_is_one_write_whose_frames_count_up():
    rig = Rig(star(2, "0 -> 1 10000B"))
    sent, answers = rig.tap("s0g0", "leaf0"), rig.tap("s1g0", "leaf0")
    rig.run()
    assert [(x[42], psn(x), len(x)) for _, x in sent] == [
        (0x06, 0, 58 + 16 + 4096),
        (0x07, 1, 58 + 4096),
        (0x08, 2, 58 + 1808),
    ]
    assert struct.unpack("!QII", sent[0][1][54:70])[::2] == (0, 10000)
    assert (answers[-1][1][42], psn(answers[-1][1]), answers[-1][1][54]) == (0x11, 2, 0x1F)


def test_queue_pairs_of_one_nic_take_turns():
    rig = Rig(star(4, "0 -> 1 1MB", "0 -> 2 1MB", "0 -> 3 1MB"))
    sent = rig.tap("s0g0", "leaf0")
    rig.run()
    targets = [frame[30:34] for _, frame in sent]
    assert all(len({*targets[n : n + 3]}) == 3 for n in range(len(targets) - 3))


def test_after_a_gap_one_nak_takes_the_sender_back():
    rig = Rig(star(2, "0 -> 1 400kB"))
    sent, answers = rig.tap("s0g0", "leaf0"), rig.tap("s1g0", "leaf0")
    rig.tamper("leaf0", "s1g0", dropping(20))
    assert rig.run().right
    assert [psn(x) for _, x in answers if x[54] == 0x60] == [20]
    ((last, again),) = [(a, b) for a, b in pairwise(psn(x) for _, x in sent) if b != a + 1]
    assert again == 20 and rig.nics.counters.resent_frames == last - 19
    assert 4e-6 < (last - 20) * FRAME_S < 6e-6  # it goes on for a round trip


def test_the_loss_of_the_last_frame_costs_a_timeout():
    rig = Rig(star(2, "0 -> 1 8192B", timeout="100us"))
    rig.tamper("leaf0", "s1g0", dropping(1))
    assert rig.run().time_s == pytest.approx(FRAME_S + 100e-6 + 2e-6 + 3 * FRAME_S, rel=0.001)
    assert (rig.nics.counters.timeouts, rig.nics.counters.naks) == (1, 0)


@pytest.mark.parametrize("place", [19, 45, 53, 1000, -1])
def test_a_frame_with_a_flipped_bit_fails_its_icrc_and_is_sent_again(place):
    def flip(frame, places=count()):  # noqa: B008
        changed = bytearray(frame)
        changed[place] ^= next(places) == 3
        return bytes(changed)

    rig = Rig(star(2, "0 -> 1 100kB"))
    rig.tamper("leaf0", "s1g0", flip)
    assert rig.run().right and rig.nics.counters.bad_frames == 1


def test_wrong_data_under_a_right_icrc_is_found_in_the_tensor():
    def forge(frame):
        src, dst, port, _ = frames.ADDRESSING.unpack(frame[frames.FLOW])
        framer = frames.Framer(frame[15], src, dst, port, int.from_bytes(frame[47:50]))
        payload = frame[70:-5] + bytes([frame[-5] ^ 1])
        return framer.frame(frame[42], int.from_bytes(frame[50:54]), frame[54:70], payload)

    rig = Rig(star(2, "0 -> 1 4096B"))
    rig.tamper("leaf0", "s1g0", forge)
    assert rig.run().tensors.wrong() == {"s1g0": 1}


@settings(max_examples=25)
@given(st.integers(0, 999), st.floats(0, 0.2), st.sampled_from(["ecmp", "spray"]))
def test_data_arrives_whatever_frames_and_answers_are_lost(seed, loss, routing):
    rig, random = Rig(star(2, "0 -> 1 200kB", timeout="20us") | {"routing": routing}), Random(seed)
    for nic in ("s0g0", "s1g0"):
        rig.tamper("leaf0", nic, lambda frame: None if random.random() < loss else frame)
    assert rig.run().right


def test_sequence_numbers_wrap(monkeypatch):
    for module in ("sender", "receiver"):
        monkeypatch.setattr(f"testbed.roce.endpoints.{module}.PSNS", 128)
    rig = Rig(star(2, "0 -> 1 2MB"))
    rig.tamper("leaf0", "s1g0", dropping(126, 300))
    assert rig.run().right and rig.nics.counters.naks == 2


def test_a_receiver_sends_a_cnp_for_marks_but_one_in_50_us_at_most():
    rig = Rig(star(2, "0 -> 1 2MB", dcqcn={"min_rate": "100Gbps"}))
    answers = rig.tap("s1g0", "leaf0")
    rig.tamper("leaf0", "s1g0", frames.marked)
    rig.run()
    times_s = [time_s for time_s, frame in answers if frame[42] == 0x81]
    assert [b - a for a, b in pairwise(times_s)] == pytest.approx([50e-6] * 3, rel=0.001)


@pytest.mark.parametrize(
    "fabric",
    [
        {"planes": 2},
        {"nics_per_server": 1},
        {"nvlink_domain": 4},
        {"stripes": 4, "pods": 2, "cores": 2},
        {
            "kind": "dragonfly",
            "servers": 6,
            "groups": 3,
            "routers": 2,
            "stripes": None,
            "spines": None,
        },
    ],
    ids=str,
)
@pytest.mark.parametrize("routing", ["ecmp", "adaptive", "scheduled", "flowlet"])
def test_it_runs_on_every_shape_of_fabric(fabric, routing):
    keys = small(
        transport="roce", routing=routing, workload={"kind": "all-to-all", "size": "300kB"}
    )
    rig = Rig(keys | {"fabric": keys["fabric"] | fabric}).run()
    assert rig.right and not rig.nics.counters.resent_frames and not rig.nics.counters.bad_frames


def test_nvlink_carries_a_slice_at_its_own_rate_and_no_frame():
    keys = small(transport="roce", workload={"kind": "flows", "flows": ["0 -> 1 9MB"]})
    rig = Rig(keys).run()
    assert rig.time_s == pytest.approx(9e6 * 8 / 3600e9, rel=0.001) and not rig.nics.counters.frames


def test_a_stream_keeps_to_its_limit():
    stream = {"from": "s2g0", "to": "s3g0", "rate": "10Gbps"}
    keys = star(4, "0 -> 1 5MB") | {"neighbours": [stream]}
    rig = Rig(keys, "workload.servers=2").run()
    assert 8 * rig.delivered[-1][-1] / rig.time_s == pytest.approx(10e9, rel=0.04)


def test_a_long_cable_causes_no_timeout():
    rig = Rig(star(2, "0 -> 1 100kB", pfc=False), "fabric.link_latency=5ms", "fabric.stripes=2")
    assert rig.run(step=10**9).time_s > 0.02 and not rig.nics.counters.timeouts
