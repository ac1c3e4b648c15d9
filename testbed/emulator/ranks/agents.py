"""Connect the ranks from inside their GPUs' namespaces, run a Schedule, and check the result."""

import gc
import socket
import struct
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass

from testbed.emulator import wire
from testbed.emulator.ranks.exchange import Exchange, Timing
from testbed.emulator.ranks.streams import Stream, load
from testbed.emulator.ranks.tensors import Tensors
from testbed.emulator.sandbox import network_of
from testbed.errors import JobError
from testbed.fabric.graph import Gpu
from testbed.workload.schedule import Flow, Schedule

CONNECT_TIMEOUT_S = 15
TOTAL_RETRANSMITS = struct.Struct("=100xI")  # tcpi_total_retrans in struct tcp_info
RESET_ON_CLOSE = struct.pack("ii", 1, 0)


@dataclass(frozen=True, kw_only=True)
class Outcome:
    wrong: dict[str, int]
    retransmits: int


class Agents:
    """For each run: `prepare`, `run`, `finish`. Only `run` is timed."""

    def __init__(self, gpus: Mapping[str, Gpu], pids: Mapping[str, int]) -> None:
        self._gpus, self._pids = gpus, pids
        self._sockets = ExitStack()
        gc.disable()  # a collection would stall every rank at once; `finish` collects instead

    def prepare(self, schedule: Schedule) -> None:
        listeners = {name: self._listen(name) for name in {flow.dst for flow in schedule.flows}}
        self._streams = [self._connect(flow, listeners[flow.dst]) for flow in schedule.flows]
        self._tensors = Tensors(schedule)
        load(schedule, self._streams, self._tensors.of)
        self._exchange = Exchange(self._streams)

    def run(self, patience_s: float, limit_s: float) -> Timing:
        return self._exchange.run(patience_s=patience_s, limit_s=limit_s)

    def finish(self) -> Outcome:
        retransmits = sum(_retransmits(stream.sender) for stream in self._streams)
        outcome = Outcome(wrong=self._tensors.wrong(), retransmits=retransmits)
        self._sockets.close()
        del self._streams, self._tensors, self._exchange
        gc.collect()
        return outcome

    def _socket(self, gpu: str) -> socket.socket:
        with network_of(self._pids[gpu]):
            made = self._sockets.enter_context(socket.socket())
        made.settimeout(CONNECT_TIMEOUT_S)
        made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        # The next run may use the same ports, so leave no TIME_WAIT behind.
        made.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE)
        made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return made

    def _listen(self, gpu: str) -> socket.socket:
        listener = self._socket(gpu)
        listener.bind(("", wire.RANK_PORT))  # both of the GPU's links, and nothing else is there
        listener.listen()
        return listener

    def _connect(self, flow: Flow, listener: socket.socket) -> Stream:
        sender = self._socket(flow.src)
        address = wire.address_from(self._gpus[flow.src], self._gpus[flow.dst])
        try:
            sender.bind(("", flow.src_port))
            sender.connect((address, wire.RANK_PORT))
            receiver, _ = listener.accept()
        except OSError as error:
            raise JobError(f"{flow.src} cannot connect to {flow.dst}: {error}.") from None
        return Stream(flow, sender, self._sockets.enter_context(receiver))


def _retransmits(sender: socket.socket) -> int:
    info = sender.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, TOTAL_RETRANSMITS.size)
    return int(TOTAL_RETRANSMITS.unpack(info)[0])
