"""RoCE's NICs and switches joined in memory, on one schedule: no clock, socket or root."""

import numpy as np

from railbed.runner.slowing import slowed
from testbed.emulator.ranks.tensors import Tensors
from testbed.emulator.roce.control import Control
from testbed.emulator.roce.hosts import table
from testbed.emulator.roce.ranks import Ranks
from testbed.engine import flow_times_s
from testbed.roce.counters import LinkCounters
from testbed.roce.endpoints.nics import Nics
from testbed.roce.plan import Plan
from testbed.roce.schedule import SECOND, Schedule
from testbed.roce.switching.switches import Switches
from tests.support import experiment_of

STEP = SECOND // 10**5


def star(servers, *flows, rate="100Gbps", **transport):
    """Servers of one GPU on one switch. With no flows, all others send 1 MiB to the first."""
    incast = {"kind": "incast", "size": f"{servers - 1}MiB"}
    return {
        "fabric": {"kind": "tor", "servers": servers, "gpus_per_server": 1, "stripes": 1}
        | {"nic_rate": rate},
        "transport": {"kind": "roce", **transport},
        "workload": {"kind": "flows", "flows": list(flows)} if flows else incast,
    }


class Rig:
    """Times are those of real hardware."""

    def __init__(self, keys, *overrides):
        real = experiment_of(keys, *overrides)
        x = self.experiment = slowed(real, real.rate_bps)
        plan, schedule, self.tensors = Plan.of(x), Schedule(), Tensors()
        self.schedule, self.nics = schedule, Nics(schedule, plan, x.workload.flows)
        self.tensors.reset(x.workload)
        self.ranks = Ranks(schedule, plan, x.workload, self.tensors, self.nics)
        self.switches = Switches(schedule, plan)
        self.control = Control(x, self.switches, None)
        for link, nic in self.nics.ports.items():
            nic.far_end = self.switches.inlets[link].receive
            self.switches.ports[link ^ 1].far_end = nic.receive
        self._enter(0)
        for number, epoch in list(enumerate(x.epochs))[1:]:
            schedule.at(plan.moment(epoch.start_s), self._enter, number)
        self.readings, self.delivered = [], []

    def _enter(self, number):
        self.control.enter(number)
        epoch = self.control.epoch
        self.nics.enter(epoch.speeds, access := self.experiment.access_in(epoch))
        self.ranks.nvlinks.set_speeds(epoch.speeds)
        self.ranks.follow(access)

    def link(self, src, dst):
        return next(i for i, x in enumerate(self.experiment.fabric.links) if x[:2] == (src, dst))

    def port(self, src, dst):
        return (self.nics.ports | self.switches.ports)[self.link(src, dst)]

    def tap(self, src, dst):
        """A list that gets each frame on the link, with the time in seconds at which it began."""
        seen = []
        self.port(src, dst).tap = lambda now, frame: seen.append((now / SECOND, frame))
        return seen

    def tamper(self, src, dst, change):
        """`change` gets each frame on the link, and returns what arrives in its place, or None."""
        port = self.port(src, dst)
        receive = port.far_end
        port.far_end = lambda frame: (changed := change(frame)) and receive(changed)

    def run(self, seconds=0.2, step=STEP):
        """Until the jobs end, or for so long."""
        if not self.readings:
            self.ranks.start()
        links, parts = len(self.experiment.fabric.links), (self.nics, self.switches)
        while not self.ranks.finished() and self.schedule.now < seconds * SECOND:
            until = (len(self.readings) + 1) * step
            self.schedule.run(until)
            self.schedule.now = until
            counters = [x for part in (*parts, self.ranks.nvlinks) for x in part.read()]
            self.readings.append(table(links, counters))
            self.delivered.append(self.ranks.delivered_bytes)
        return self

    @property
    def right(self):
        return self.ranks.finished() and not self.tensors.wrong()

    @property
    def time_s(self):
        assert self.right
        return self.experiment.workload.job_times_s(self.ranks.operation_times_s[:, 1])[0]

    @property
    def flow_ends_s(self):
        return flow_times_s(self.ranks.started_s, self.ranks.arrivals)[:, 1]

    def series(self, counter):
        """A row for each step and a column for each link."""
        return np.array(self.readings)[..., LinkCounters._fields.index(counter)]

    def total(self, counter):
        return self.series(counter)[-1].sum()

    def peak(self, counter="peak_queue_bytes"):
        return self.series(counter).max()
