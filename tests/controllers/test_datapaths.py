import pytest

from controllers.driver import Controller
from testbed.emulator.engine import Emulator
from testbed.emulator.trial import Trial
from testbed.emulator.wire import FRAME_PAYLOAD_BYTES
from testbed.errors import JobError
from testbed.fabric.graph import NIC_NETWORK
from testbed.fabric.rules import Output, Rule
from testbed.fabric.walk import Walker
from tests.support import INTERLEAVED, fabric, routing, schedule

pytestmark = pytest.mark.emulation

FABRIC = fabric(servers=8, gpus=1, nic=1e9)
JOB = schedule(FABRIC, servers=INTERLEAVED, size=8 * FRAME_PAYLOAD_BYTES)
SOUND = frozenset()


@pytest.fixture
def emulator(datapath):
    with Emulator(FABRIC, datapath, Controller) as running:
        yield running


def test_switches_do_what_the_rules_say_and_forget_the_rules_before(emulator):
    def measure(policy, seed=1, tags=1):
        rules = routing(FABRIC, policy, seed, JOB.flows)
        seen = emulator.measure(Trial(routing=rules, schedule=JOB, rate_bps=10e6, tags=tags))
        walker = Walker(FABRIC, rules(SOUND))
        expected = [sorted(walker.route(flow.packet)) for flow in JOB.flows]
        assert policy == "ecmp" or list(map(sorted, seen.routes[0])) == expected
        return seen

    first, other = measure("ecmp"), measure("ecmp", seed=2)
    for policy, tags in (("spray", 4), ("planned", 1), ("rail", 1)):
        last = measure(policy, tags=tags)
    assert first.routes == measure("ecmp").routes != other.routes
    seed = routing(FABRIC, "ecmp")(SOUND)["leaf0"][-1].action.seed
    hashed = f"hash,selection_method_param={seed},fields(ip_src,ip_dst,nw_proto,tcp_src,tcp_dst"
    if first.datapath == "nftables":
        hashed = f"th sport . th dport mod 4 seed {seed:#x}"
    assert hashed in first.flow_tables and hashed not in last.flow_tables


def test_an_openflow_error_fails_the_run():
    by_dead_links = {SOUND: {"spine1": [Rule(NIC_NETWORK, Output(0x1234_5678))]}}
    with (
        Emulator(FABRIC, "ovs", Controller) as emulator,
        pytest.raises(JobError, match=r"spine1 answered with an OpenFlow error.*BAD_OUT_PORT"),
    ):
        emulator.set_up(Trial(routing=by_dead_links.get, schedule=JOB, rate_bps=10e6))
