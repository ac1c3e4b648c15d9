from collections import Counter
from itertools import permutations
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from controllers.policies import POLICIES
from testbed.fabric.walk import Packet, Walker
from tests.support import fabric

fabrics = st.builds(
    lambda width, stripes, gpus, spines: fabric(width * stripes, gpus, stripes, spines),
    *[st.integers(1, 4)] * 3,
    st.integers(1, 5),
)


def router(built, policy, seed=1):
    walker = Walker(built, POLICIES[policy](built, seed))
    return lambda *packet: built.nodes_on(walker.path(Packet(*packet)))


@given(fabrics, st.sampled_from(list(POLICIES)), st.integers(0, 2**32), st.integers(1, 65535))
def test_every_pair_is_joined_by_a_shortest_path_with_no_loop(built, policy, seed, port):
    route = router(built, policy, seed)
    stripe = {server: n for n, servers in enumerate(built.stripes) for server in servers}
    for a, b in permutations(built.gpus.values(), 2):
        nodes = route(a.name, b.name, port)
        same_leaf = a.rail == b.rail and stripe[a.server] == stripe[b.server]
        assert len(nodes) == len(set(nodes)) == (3 if same_leaf or a.server == b.server else 5)
        assert nodes[-1] == b.name


@given(fabrics, st.integers(0, 9))
def test_rail_takes_the_spine_of_the_sources_position(built, seed):
    route = router(built, "rail", seed)
    spines = sum(name.startswith("spine") for name in built.switches)
    for a, b in permutations(built.gpus.values(), 2):
        if len(nodes := route(a.name, b.name, seed)) == 5:
            assert nodes[2] == f"spine{a.server % len(built.stripes[0]) % spines}"


def test_ecmp_repeats_for_a_seed_and_seeds_each_switch_apart():
    built = fabric()
    rules = POLICIES["ecmp"](built, 1)
    assert rules == POLICIES["ecmp"](built, 1) != POLICIES["ecmp"](built, 2)
    assert len({rules[leaf][-1].action.seed for leaf in built.subnets}) == 8


@pytest.mark.parametrize(("flows", "links", "exact"), [(2, 2, 1.5), (4, 4, 2.125), (16, 4, 1.535)])
def test_ecmp_collides_as_often_as_uniform_hashing(flows, links, exact):
    built = fabric(servers=2 * flows, gpus=1, spines=links)

    def max_mean_ratio(seed):
        route = router(built, "ecmp", seed)
        load = Counter(route(f"s{s}g0", f"s{s + flows}g0")[2] for s in range(flows))
        return max(load.values()) * links / flows

    assert fmean(map(max_mean_ratio, range(1500))) == pytest.approx(exact, rel=0.03)
