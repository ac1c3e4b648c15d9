import pytest

from controllers.openflow.driver import OpenFlowDriver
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
def emulator():
    with Emulator(FABRIC, "auto", OpenFlowDriver) as running:
        yield running


def test_switches_do_what_the_rules_say_and_forget_the_rules_before(emulator):
    def measure(policy, seed=1, tags=1):
        rules = routing(FABRIC, policy, seed, JOB.flows)
        seen = emulator.measure(Trial(routing=rules, schedule=JOB, rate_bps=10e6, tags=tags))
        walker = Walker(FABRIC, rules(SOUND))
        assert policy == "ecmp" or seen.routes == [[walker.route(f.packet) for f in JOB.flows]]
        return seen

    first, other = measure("ecmp"), measure("ecmp", seed=2)
    for policy, tags in (("spray", 4), ("planned", 1), ("rail", 1)):
        last = measure(policy, tags=tags)
    assert "type=select" not in last.flow_tables["leaf0"]
    assert first.routes == measure("ecmp").routes != other.routes
    seed = routing(FABRIC, "ecmp")(SOUND)["leaf0"][-1].action.seed
    assert f"selection_method=hash,selection_method_param={seed}," in first.flow_tables["leaf0"]
    assert "fields(ip_src,ip_dst,nw_proto,tcp_src,tcp_dst" in first.flow_tables["leaf0"]


def test_an_openflow_error_fails_the_run(emulator):
    by_dead_links = {SOUND: {"spine1": [Rule(NIC_NETWORK, Output(0x1234_5678))]}}
    with pytest.raises(JobError, match=r"spine1 answered with an OpenFlow error.*BAD_OUT_PORT"):
        emulator.set_up(Trial(routing=by_dead_links.get, schedule=JOB, rate_bps=10e6))
