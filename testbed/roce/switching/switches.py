"""All of a fabric's switches, joined to each other."""

from collections.abc import Iterator, Mapping, Sequence

from testbed.fabric.elements import Route
from testbed.fabric.rules import Rules
from testbed.fabric.walk import Choices
from testbed.roce.counters import LinkCounters
from testbed.roce.plan import Plan
from testbed.roce.schedule import Schedule
from testbed.roce.switching import deadlock
from testbed.roce.switching.egress import Egress
from testbed.roce.switching.switch import Switch
from testbed.transport import LARGEST_BYTES, Deadlock


class Switches:
    """`ports` and `inlets` are by link. The ports that lead to NICs are left to be connected."""

    def __init__(self, schedule: Schedule, plan: Plan) -> None:
        self._schedule, self._plan = schedule, plan
        self._all = {x: Switch(schedule, plan, x, self._on_stall) for x in plan.fabric.switches}
        self.ports = {x.link: x for own in self._all.values() for x in own.ports.values()}
        self.inlets = {x.back.link ^ 1: x for s in self._all.values() for x in s.inlets.values()}
        for link in self.ports.keys() & self.inlets.keys():
            self.ports[link].far_end = self.inlets[link].receive
        self.deadlocks: list[Deadlock] = []
        self.watchdog_drops = 0

    @property
    def credit_frames(self) -> int:
        return sum(switch.credit_frames for switch in self._all.values())

    @property
    def choices(self) -> Choices:
        return {
            (name, *flow): dict(ports)
            for name, switch in self._all.items()
            for flow, ports in switch.forwarding.choices.items()
        }

    def set_speeds(self, speeds: Mapping[int, float]) -> None:
        for link, port in self.ports.items():
            port.set_speed(speeds.get(link, 1))
        self._end_deadlocks({link for link, speed in speeds.items() if not speed})

    def install(self, rules: Rules, gpus: Mapping[int, str], routes: Sequence[Route]) -> None:
        """`gpus` gives each address's GPU. The routes tell only how long a credit may take."""
        plan = self._plan
        hops = {x: 2 * plan.latencies[x] + LARGEST_BYTES * plan.byte_time(x) for x in self.ports}
        between = (
            sum(hops[link] for link in path if link in self.ports and link in self.inlets)
            for route in routes
            for path in route
        )
        round_trip = round(max(between, default=0)) if plan.credits else 0
        for name, switch in self._all.items():
            switch.install(rules.get(name, ()), gpus, round_trip)
        for switch in self._all.values():
            switch.recover()

    def read(self) -> Iterator[tuple[int, LinkCounters]]:
        """By link. It starts the peaks anew."""
        for link, x in self.ports.items():
            counts = x.sent_bytes, x.drops, x.queued, x.peak, 0, x.pauses, x.paused_time, x.marks
            yield link, LinkCounters(*counts)
            x.peak = x.queued
        for link, y in self.inlets.items():
            yield link, LinkCounters(drops=y.drops, peak_held_bytes=y.peak)
            y.peak = y.shared + y.in_headroom

    def find_deadlocks(self) -> list[Deadlock]:
        """Note any that are new, and return those that last."""
        known = {link for each in self.deadlocks if each.end_s is None for link in each.links}
        for cycle in deadlock.cycles(self.ports.values(), self.inlets):
            if known.isdisjoint(links := tuple(port.link for port in cycle)):
                start_s = self._plan.seconds(max(port.last_sent for port in cycle))
                self.deadlocks.append(Deadlock(links, start_s, None))
        return [each for each in self.deadlocks if each.end_s is None]

    def _on_stall(self, port: Egress) -> None:
        self.find_deadlocks()
        self._end_deadlocks({port.link})
        self.watchdog_drops += len(port.queue)

    def _end_deadlocks(self, emptied: set[int]) -> None:
        for number, each in enumerate(self.deadlocks):
            if each.end_s is None and not emptied.isdisjoint(each.links):
                self.deadlocks[number] = each._replace(end_s=self._plan.seconds(self._schedule.now))
