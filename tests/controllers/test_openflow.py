import pytest

from controllers.openflow.driver import OpenFlowDriver
from controllers.policies import POLICIES
from testbed.emulator.engine import Emulator
from testbed.emulator.wire import FRAME_PAYLOAD_BYTES
from testbed.errors import JobError
from testbed.fabric.graph import NIC_NETWORK
from testbed.fabric.rules import Output, Rule
from testbed.fabric.walk import Walker
from testbed.workload.ring import ring_all_reduce
from tests.support import fabric

pytestmark = pytest.mark.emulation

FABRIC = fabric(servers=8, gpus=1, nic=1e9)
JOB = ring_all_reduce(
    [0, 4, 1, 5, 2, 6, 3, 7], 1, size_bytes=8 * FRAME_PAYLOAD_BYTES, qps=1, seed=1
)


@pytest.fixture
def emulator():
    with Emulator(FABRIC, "auto", OpenFlowDriver) as running:
        yield running


def test_switches_do_what_the_rules_say_and_forget_the_rules_before(emulator):
    def measure(policy, seed):
        return emulator.measure(POLICIES[policy](FABRIC, seed), JOB, 10e6)

    first, other, rail, again = (
        measure(*run) for run in [("ecmp", 1), ("ecmp", 2), ("rail", 1), ("ecmp", 1)]
    )
    assert first.routes == again.routes != other.routes
    walker = Walker(FABRIC, POLICIES["rail"](FABRIC, 1))
    assert rail.routes == [(walker.path(flow.packet),) for flow in JOB.flows]
    seed = POLICIES["ecmp"](FABRIC, 1)["leaf0"][-1].action.seed
    assert f"selection_method=hash,selection_method_param={seed}," in first.flow_tables["leaf0"]
    assert "fields(ip_src,ip_dst,nw_proto,tcp_src,tcp_dst" in first.flow_tables["leaf0"]
    assert "group" not in rail.flow_tables["leaf0"]


def test_an_openflow_error_fails_the_run(emulator):
    rules = {"spine1": [Rule(NIC_NETWORK, Output(0x1234_5678))]}
    with pytest.raises(JobError, match=r"spine1 answered with an OpenFlow error.*BAD_OUT_PORT"):
        emulator.measure(rules, JOB, 10e6)
