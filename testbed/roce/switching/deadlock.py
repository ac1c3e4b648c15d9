"""Find a cycle of paused ports of which none can ever go on."""

from collections import Counter
from collections.abc import Iterable, Mapping

from testbed.roce.switching.buffer import Account, Buffer
from testbed.roce.switching.egress import Egress


def cycles(ports: Iterable[Egress], inlets: Mapping[int, Account]) -> list[list[Egress]]:
    """`inlets` are the far ends of the links that lead to switches.

    A port is stuck if the next switch would go on pausing it even after sending all that it can,
    which is all but what waits at other stuck ports. So this needs no timeout, and a long storm of
    pauses is never taken for a deadlock.
    """
    stuck = [
        port
        for port in ports
        if port.queue and port.paused_until > port.schedule.now and port.link in inlets
    ]
    stuck = [port for port in stuck if inlets[port.link].pausing]
    far_buffers = {port: _buffer_behind(inlets[port.link]) for port in stuck}
    held: dict[Egress, Counter[Account]] = {}
    while True:
        buffers = {port.buffer for port in stuck}
        still = [port for port in stuck if far_buffers[port] in buffers]
        if still == stuck:  # only now is it worth looking into the queues
            left: dict[Buffer, Counter[Account]] = {buffer: Counter() for buffer in buffers}
            for port in stuck:
                left[port.buffer] += held.get(port) or held.setdefault(port, _held(port))
            still = [
                port
                for port in stuck
                if not far_buffers[port].would_resume(inlets[port.link], left[far_buffers[port]])
            ]
            if still == stuck:
                break
        stuck = still
    following = {
        port: max(stuck, key=lambda other: held[other][inlets[port.link]]) for port in stuck
    }
    return _loops(following)


def _buffer_behind(inlet: Account) -> Buffer:
    assert isinstance(inlet.back, Egress)
    return inlet.back.buffer


def _held(port: Egress) -> Counter[Account]:
    found: Counter[Account] = Counter()
    for frame, account in port.queue:
        found[account] += len(frame)
    return found


def _loops(following: dict[Egress, Egress]) -> list[list[Egress]]:
    """Each starts at its first link."""
    found = []
    while following:
        port, trail = next(iter(following)), []
        while port in following:
            trail.append(port)
            port = following.pop(port)
        if port in trail:
            loop = trail[trail.index(port) :]
            first = loop.index(min(loop, key=lambda each: each.link))
            found.append(loop[first:] + loop[:first])
    return found
