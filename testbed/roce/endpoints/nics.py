"""All of a fabric's NICs, with a connection for each flow between servers."""

from collections.abc import Iterator, Mapping, Sequence

from testbed.fabric.access import Access, Ends
from testbed.roce import frames
from testbed.roce.counters import LinkCounters, NicCounters
from testbed.roce.endpoints import congestion
from testbed.roce.endpoints.nic import Nic
from testbed.roce.endpoints.receiver import Receiver
from testbed.roce.endpoints.sender import Sender
from testbed.roce.frames import Framer
from testbed.roce.plan import Plan
from testbed.roce.port import Receive
from testbed.roce.schedule import Schedule
from testbed.workload.flows import Flow

FIRST_QUEUE_PAIR = 0x100
"""Flow n sends from this plus 2n, to the one after."""


class Nics:
    """`ports` are by link, and are left to be connected. `senders` and `receivers` are by flow."""

    def __init__(self, schedule: Schedule, plan: Plan, flows: Sequence[Flow]) -> None:
        fabric, self.counters = plan.fabric, NicCounters()
        self._flows, queue_pairs = flows, dict[int, Receive]()
        self._tos = frames.DATA | frames.ECN_CAPABLE * bool(plan.settings.control)
        blocks = {x.link: fabric.block_of(x) for gpu in fabric.gpus.values() for x in gpu.ports}
        self.ports = {
            link: Nic(schedule, plan, link, block, queue_pairs, self.counters)
            for link, block in blocks.items()
        }
        self.senders: dict[int, Sender] = {}
        self.receivers: dict[int, Receiver] = {}
        self.ends: dict[int, Ends] = {}
        control = congestion.maker(plan.settings.control)
        for number, flow in enumerate(flows):
            if not fabric.same_server(flow.src, flow.dst):
                own = control(plan.rates_bps[fabric.gpus[flow.src].port_for(flow.src_port).link])
                self.senders[number] = sender = Sender(schedule, plan, number, own, self.counters)
                self.receivers[number] = receiver = Receiver(schedule, plan, self.counters)
                queue_pairs[FIRST_QUEUE_PAIR + 2 * number] = sender.receive
                queue_pairs[FIRST_QUEUE_PAIR + 2 * number + 1] = receiver.receive

    def enter(self, speeds: Mapping[int, float], access: Access) -> None:
        """Set the links' speeds, and move connections to the ports that they should now use."""
        for link, nic in self.ports.items():
            nic.set_speed(speeds.get(link, 1))
        for number, sender in self.senders.items():
            src, dst, port, *_ = self._flows[number]
            if (ends := access.ends(src, dst, port)) != self.ends.get(number):
                start, end = self.ends[number] = ends
                own = FIRST_QUEUE_PAIR + 2 * number
                out = Framer(self._tos, start.address, end.address, port, own + 1)
                back = Framer(frames.CONTROL, end.address, start.address, port, own)
                sender.connect(self.ports[start.link], out)
                self.receivers[number].connect(self.ports[end.link], back)

    def read(self) -> Iterator[tuple[int, LinkCounters]]:
        for link, x in self.ports.items():
            pauses = {"pauses": x.pauses, "paused_time": x.paused_time}
            yield link, LinkCounters(x.sent_bytes, x.drops, **pauses)
            yield link ^ 1, LinkCounters(drops=x.lost_inbound)
