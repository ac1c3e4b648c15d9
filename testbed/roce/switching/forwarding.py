"""Carry out a Rule's action: choose among a switch's ports."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import count, cycle

from testbed.fabric.rules import Action, FirstLive, Flowlet, Hash, Output, Spray
from testbed.fabric.walk import Packet, digest
from testbed.roce.schedule import NEVER, SECOND
from testbed.roce.switching.buffer import Account
from testbed.roce.switching.egress import Egress, Way

FLOWLET_GAP = 256 * SECOND // 10**6
"""The pause that ends a flowlet. With it, Meta saw under one frame a second out of order."""


class Forwarding:
    """One switch's choices. `ports` are by their numbers."""

    def __init__(self, ports: Mapping[int, Egress], *, adaptive: bool) -> None:
        self._ports, self._adaptive, self._turns = ports, adaptive, count()
        self._flowlets: dict[tuple[int, int], tuple[int, int]] = {}  # a port, and until when
        self.choices: dict[tuple[int, int], Counter[int]] = defaultdict(Counter)
        """For each flow's source address and port, its flowlets' bytes by each port."""

    def way(self, action: Action, packet: Packet, address: int, *, data: bool) -> Way:
        """How a flow's frames go on, for as long as the rules and the links stay as they are."""
        numbers = (action.port,) if isinstance(action, Output) else action.ports
        live = [number for number in numbers if self._ports[number].up] or numbers
        match action:
            case Spray() if data:
                first = next(self._turns) % len(live)  # so that flows in step do not go together
                ports = [self._ports[number] for number in (*live[first:], *live[:first])]
                return _emptiest(ports) if self._adaptive else _in_turn(ports)
            case Flowlet() if data:
                return self._flowlet(live, (address, packet.src_port))
            case Spray():
                chosen = live[next(self._turns) % len(live)]
            case Hash(_, seed) | Flowlet(_, seed):
                chosen = live[int.from_bytes(digest(seed, packet[:])) % len(live)]
            case Output() | FirstLive():
                chosen = live[0]
        return self._ports[chosen].offer if data else self._ports[chosen].offer_control

    def _flowlet(self, live: Sequence[int], flow: tuple[int, int]) -> Way:
        schedule = self._ports[live[0]].schedule

        def way(frame: bytes, account: Account) -> None:
            number, until = self._flowlets.get(flow, (0, 0))
            if until <= schedule.now or number not in live:
                flows = Counter(x for x, until in self._flowlets.values() if until > schedule.now)
                number = min(live, key=flows.__getitem__)
            self._flowlets[flow] = number, schedule.now + FLOWLET_GAP
            self.choices[flow][number] += len(frame)
            self._ports[number].offer(frame, account)

        return way


def _in_turn(ports: Sequence[Egress]) -> Way:
    offers = cycle([port.offer for port in ports])
    return lambda frame, account: next(offers)(frame, account)


def _emptiest(ports: list[Egress]) -> Way:
    """The port that could send the frame soonest. Among equals, a flow takes turns."""
    schedule = ports[0].schedule

    def way(frame: bytes, account: Account) -> None:
        now, least, best = schedule.now, float(NEVER), ports[0]
        for port in ports:
            start = max(now, port.busy_until, port.paused_until) + port.queued * port.byte_time
            if start < least:
                least, best = start, port
        ports.remove(best)
        ports.append(best)
        best.offer(frame, account)

    return way
