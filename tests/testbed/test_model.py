import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from controllers.policies import POLICIES
from testbed.fabric.walk import Walker
from testbed.model.engine import predict
from testbed.model.sharing import fair_rates, finish_times
from testbed.workload.placement import interleaved
from testbed.workload.ring import ring_all_reduce
from tests.support import fabric


def test_what_a_limited_user_leaves_goes_to_the_others():
    use = csr_array([[1.0, 1, 0], [0, 1, 1]])
    assert fair_rates(use, np.array([2.0, 10]), np.ones(3, bool)) == pytest.approx([1, 1, 9])


def test_a_link_is_shared_anew_when_a_user_finishes():
    times = finish_times(csr_array([[1.0, 1]]), np.array([1.0]), np.array([1.0, 3]))
    assert times == pytest.approx([2, 4])


@given(
    st.lists(st.lists(st.booleans(), min_size=4, max_size=4).filter(any), min_size=1, max_size=8)
)
def test_every_user_has_a_full_link_on_which_none_gets_more(paths):
    use, capacity = np.array(paths, float).T, np.array([1.0, 2, 3, 5])
    rates = fair_rates(csr_array(use), capacity, np.ones(len(paths), bool))
    load = use @ rates
    assert (load <= capacity + 1e-6).all()
    for user, rate in enumerate(rates):
        full = (use[:, user] > 0) & (load > capacity - 1e-6)
        assert any(rate >= (use[link] * rates).max() - 1e-6 for link in np.flatnonzero(full))


TEXTBOOK_S = 2 * 31 / 32 * 1000 / 4


@pytest.mark.parametrize(
    ("changes", "slowdown", "ideal"),
    [
        ({}, 1, 1),
        ({"spines": 2}, 2, 1),
        ({"spines": 3}, 2, 1),
        ({"uplink": 2.0}, 4, 1),
        ({"nvlink": 8.0}, 4, 4),  # a GPU sends on NVLink once for each of the 4 channels
    ],
)
def test_ring_time_follows_from_the_busiest_link(changes, slowdown, ideal):
    built = fabric(**changes)
    schedule = ring_all_reduce(interleaved(built.stripes, 1), 4, size_bytes=1000, qps=1, seed=1)
    walker = Walker(built, POLICIES["rail"](built, 1))
    prediction = predict(built, schedule, [(walker.path(flow.packet),) for flow in schedule.flows])
    assert prediction.time_s == pytest.approx(slowdown * TEXTBOOK_S)
    assert prediction.ideal_s == pytest.approx(ideal * TEXTBOOK_S)
