"""The rank agents' loop over socket pairs, which needs no root."""

import socket
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from testbed.emulator.ranks.exchange import Exchange
from testbed.emulator.ranks.streams import Stream, load
from testbed.emulator.ranks.tensors import Tensors
from testbed.errors import JobError
from testbed.workload.ring import ring_all_reduce


class Corrupting(socket.socket):
    flip = 1

    def send(self, data):
        flip, self.flip = self.flip, 0
        return super().send(bytes([data[0] ^ flip]) + bytes(data[1:]))


class Mute(socket.socket):
    def send(self, data):
        raise BlockingIOError


class Sound(socket.socket):
    pass


@contextmanager
def loaded(schedule, sender=lambda flow: Sound):
    with ExitStack() as sockets:
        streams = []
        for flow in schedule.flows:
            near, far = socket.socketpair()
            near = sender(flow)(fileno=near.detach())
            streams.append(Stream(flow, sockets.enter_context(near), sockets.enter_context(far)))
        tensors = Tensors(schedule)
        load(schedule, streams, tensors.of)
        yield Exchange(streams), tensors, streams


def ring(servers, gpus, elements_per_block=10, qps=1):
    size = 4 * elements_per_block * servers * gpus * gpus * qps
    return ring_all_reduce(range(servers), gpus, size_bytes=size, qps=qps, seed=1)


@given(st.integers(1, 4), st.integers(1, 3), st.sampled_from([1, 7, 20_000]), st.integers(1, 2))
def test_every_rank_ends_with_the_sum(servers, gpus, elements, qps):
    with loaded(ring(servers + (gpus == 1), gpus, elements, qps)) as (exchange, tensors, _):
        expected = sum(tensor.astype(np.uint64) for tensor in tensors.of.values()) % 2**32
        assert len(tensors.wrong()) == len(tensors.of)
        exchange.run(patience_s=10)
        assert all((tensor == expected).all() for tensor in tensors.of.values())
        assert tensors.wrong() == {}


def test_a_block_larger_than_the_socket_buffer_gets_through():
    with loaded(ring(2, 1, 1_000_000)) as (exchange, tensors, _):
        assert exchange.run(patience_s=10).moved_bytes == 2 * 2 * 4_000_000
        assert tensors.wrong() == {}


def test_one_bit_flipped_while_reducing_spoils_one_element_on_every_rank():
    schedule = ring(2, 2)
    with loaded(schedule, lambda flow: Corrupting if flow == schedule.flows[0] else Sound) as made:
        exchange, tensors, _ = made
        exchange.run(patience_s=10)
        assert tensors.wrong() == dict.fromkeys(schedule.ranks, 1)


def test_a_stuck_rank_is_named():
    job = loaded(ring(3, 2), lambda flow: Mute if flow.src == "s1g1" else Sound)
    with job as (exchange, _, _), pytest.raises(JobError, match=r"Stuck: s1g1\."):
        exchange.run(patience_s=0.2)


def test_a_broken_connection_is_named():
    with loaded(ring(2, 1)) as (exchange, _, streams):
        streams[0].sender.shutdown(socket.SHUT_WR)
        with pytest.raises(JobError, match="from s0g0 to s1g0 broke"):
            exchange.run(patience_s=5)
