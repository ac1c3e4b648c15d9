"""A switch's shared buffer, and the PFC that protects it."""

from collections.abc import Mapping
from random import Random

from testbed.roce import frames
from testbed.roce.plan import Plan
from testbed.roce.port import Port
from testbed.roce.schedule import SECOND
from testbed.transport import FRAME_BYTES

RESUME_BYTES = 2 * FRAME_BYTES
"""How far under its threshold a paused port must fall."""


class Account:
    """What a switch holds of the frames that came by one link. `back` leads the other way."""

    def __init__(self, plan: Plan, back: Port) -> None:
        self.back, link = back, back.link ^ 1
        latency_s = plan.latencies[link] / SECOND
        self.headroom_bytes = round(plan.settings.headroom(plan.rates_bps[link], latency_s))
        self.shared = self.in_headroom = self.peak = 0
        self.drops = 0
        """Of frames that got to no port's queue."""
        self.pausing = False
        self.pauses_begun = 0
        self.renew_after = round(frames.LONGEST_PAUSE * frames.QUANTUM_BYTES * back.byte_time / 2)


class Buffer:
    """A port's threshold is a share of what is free, so it falls as the buffer fills.

    With PFC it applies to what came by each port. Past it the sender is paused, and what is still
    on its way goes into that port's headroom. Without PFC it applies to each queue, which drops.
    """

    def __init__(self, plan: Plan, switch: str, accounts: list[Account]) -> None:
        settings = plan.settings
        self._pfc, self._share, self._ecn = settings.pfc, settings.buffer_share, settings.ecn
        self.free = self._size = settings.buffer_bytes - sum(x.headroom_bytes for x in accounts)
        self._random = Random(f"{switch} {plan.seed}").random

    def admit(self, account: Account, size: int, queued: int) -> bool:
        """Whether there is room for a frame that would join a queue of so many bytes."""
        held = account.shared if self._pfc else queued
        if held + size <= self._share * self.free and size <= self.free:
            account.shared += size
            self.free -= size
        elif not self._pfc:
            return False
        else:
            if not account.pausing:
                account.pausing = True
                account.pauses_begun += 1
                self._renew((account, account.pauses_begun), first=True)
            if account.in_headroom + size > account.headroom_bytes:
                return False
            account.in_headroom += size
        if account.shared + account.in_headroom > account.peak:
            account.peak = account.shared + account.in_headroom
        return True

    def release(self, account: Account, size: int) -> None:
        if account.in_headroom:
            part = min(size, account.in_headroom)
            account.in_headroom -= part
            size -= part
        account.shared -= size
        self.free += size
        if account.pausing:
            self._resume_if_able(account)

    def marks(self, frame: bytes, queued: int) -> bool:
        """Whether ECN marks a frame that leaves so many bytes behind it.

        HPCC's simulator marks then too. A mark made on arrival would wait in the queue, and senders
        would go on cutting their rates long after it had begun to drain.
        """
        low, high, probability = self._ecn
        if queued <= low or frame[frames.TOS] & frames.MARKED != frames.ECN_CAPABLE:
            return False
        return queued > high or self._random() * (high - low) < probability * (queued - low)

    def would_resume(self, account: Account, left: Mapping[Account, int]) -> bool:
        """If all that the switch holds were sent, but for so many bytes of each account."""
        free = self._size - sum(min(size, each.shared) for each, size in left.items())
        return left.get(account, 0) <= account.shared and self._is_low(left.get(account, 0), free)

    def _is_low(self, shared: int, free: int) -> bool:
        return not shared or shared + RESUME_BYTES <= self._share * free

    def _resume_if_able(self, account: Account) -> None:
        if not account.in_headroom and self._is_low(account.shared, self.free):
            account.pausing = False
            account.back.send_pause(0)

    def _renew(self, pause: tuple[Account, int], *, first: bool = False) -> None:
        """A pause runs out unless it is sent again. Other ports may have made room by then."""
        account, number = pause
        if number != account.pauses_begun or not account.pausing:
            return
        if not first:
            self._resume_if_able(account)
        if account.pausing:
            account.back.send_pause(frames.LONGEST_PAUSE)
            schedule = account.back.schedule
            schedule.at(schedule.now + account.renew_after, self._renew, pause)
