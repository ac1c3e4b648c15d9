from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testbed.workload.placement import interleaved, packed, scattered
from testbed.workload.ring import ring_all_reduce
from tests.support import fabric

STRIPES = [[0, 1, 2], [3, 4, 5]]


def test_placements():
    assert packed(STRIPES, 1) == [0, 1, 2, 3, 4, 5]
    assert interleaved(STRIPES, 1) == [0, 3, 1, 4, 2, 5]
    assert sorted(scattered(STRIPES, 1)) == [0, 1, 2, 3, 4, 5]
    assert scattered(STRIPES, 1) == scattered(STRIPES, 1) != scattered(STRIPES, 2)


@given(st.integers(2, 6), st.integers(1, 8), st.integers(1, 3))
def test_each_nic_carries_the_textbook_bytes_and_stays_on_its_rail(servers, gpus, qps):
    built = fabric(servers, gpus, stripes=1)
    schedule = ring_all_reduce(range(servers), gpus, size_bytes=10**6, qps=qps, seed=1)
    sent = Counter()
    for flow in schedule.flows:
        if not built.same_server(flow.src, flow.dst):
            assert built.gpus[flow.src].rail == built.gpus[flow.dst].rail
            sent[flow.src] += flow.blocks * schedule.block_bytes
    n = servers * gpus
    assert sent == pytest.approx(dict.fromkeys(built.gpus, 2 * (n - 1) / n * 10**6 / gpus))


def test_the_seed_fixes_the_source_ports_and_no_gpu_uses_one_twice():
    def ports(seed):
        schedule = ring_all_reduce(range(2), 8, size_bytes=1, qps=64, seed=seed)
        return [(flow.src, flow.src_port) for flow in schedule.flows]

    assert ports(1) == ports(1) != ports(2)
    assert len(set(ports(1))) == len(ports(1))
