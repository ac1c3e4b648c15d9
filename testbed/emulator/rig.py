"""The emulated fabric itself: its links, its switches and their rules."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from testbed.emulator import cabling, probes, sandbox, spraying, transport, wire
from testbed.emulator.datapath import NFTABLES, Switches, Tuning
from testbed.emulator.engine import DriverFactory
from testbed.emulator.nftables import Nftables
from testbed.emulator.ovs import OpenVSwitch
from testbed.emulator.shaping import Links
from testbed.emulator.trial import Trial
from testbed.fabric.failures import Epoch
from testbed.fabric.graph import Fabric, Route, link_shares
from testbed.fabric.walk import Choices, Walker

FLOWLET_GAP_FRAMES = 16
"""The pause that ends a flowlet: longer than a window, so that the new path seldom overtakes."""


class Rig:
    """It remembers what is in place, so that each trial costs only what it changes."""

    def __init__(self, fabric: Fabric, datapath: str, driver: DriverFactory) -> None:
        self.driver = driver(fabric, datapath)
        self.switches: Switches
        if datapath == NFTABLES:  # Mininet's shell for each GPU would take most of the time
            self.switches = Nftables()
            sandbox.make_networks(fabric.gpus)
            cabling.lay(fabric)
        else:
            from testbed.emulator import network

            self.switches = OpenVSwitch(fabric, datapath)
            self.mininet = network.build(fabric, self.switches.datapath)
        self.driver.connect()
        self.links = Links(fabric, self.switches.datapath)
        self.timeout_s = 0.0
        """The least that TCP waits before it sends a frame again."""
        self._fine = False
        self._stamped: object = None

    @property
    def fabric(self) -> Fabric:
        """At the rate that the links now have."""
        return self.links.fabric

    @cached_property
    def mininet(self) -> Any:
        from testbed.emulator import network

        return network.adopt(self.fabric)

    def set_up(self, trial: Trial) -> list[list[Route]]:
        """Get ready for the first epoch, and return the routes in each.

        Each failure is rehearsed on the idle fabric, so that probes can find the paths it leads to.
        """
        self.check_health()
        self.links.enter(trial.epochs[0])
        self.links.set_rate(trial.rate_bps, trial.burst_frames)
        self._install(trial, trial.epochs[0])
        if not self.timeout_s:
            self._set_timeout(transport.USUAL_TIMEOUT_S, trial)
        flows = trial.schedule.flows
        found: dict[object, list[Route]] = {}
        for epoch, cut_off in zip(trial.epochs, trial.cut_off, strict=True):
            if epoch.state not in found:
                self._settle(trial, epoch)
                packets = [flow.packet for i, flow in enumerate(flows) if i not in cut_off]
                traced = iter(probes.trace(self.fabric, packets, trial.tags))
                found[epoch.state] = [
                    () if i in cut_off else next(traced) for i in range(len(flows))
                ]
        routes = [found[epoch.state] for epoch in trial.epochs]
        if len(trial.epochs) > 1:
            self._settle(trial, trial.epochs[0])
        self.switches.make_lossless()
        if self.switches.datapath != NFTABLES:
            self._stamp(trial)
        queued_s = max(map(self._longest_queue_s, trial.epochs, routes))
        least_s, most_s = transport.timeouts_s(queued_s, expecting_loss=trial.may_lose_frames)
        if not least_s <= self.timeout_s <= most_s or trial.fine != self._fine:
            self._set_timeout((least_s * most_s) ** 0.5, trial)
        return routes

    def flowlet_routes(
        self, trial: Trial, probed: Sequence[list[Route]], choices: Sequence[Choices]
    ) -> list[list[Route]]:
        """A probe cannot tell them, so the switches' counters do, at the end of each epoch."""
        found = list(probed)
        for number, (epoch, own) in enumerate(zip(trial.epochs, choices, strict=False)):
            walker = Walker(self.fabric, trial.routing_in(epoch)(epoch.dead), epoch.dead, own)
            flows = zip(trial.schedule.flows, probed[number], strict=True)
            found[number] = [route and walker.route(flow.packet) for flow, route in flows]
        return found

    def check_health(self) -> None:
        self.switches.check()
        self.driver.check()

    def enter(self, trial: Trial, epoch: Epoch) -> None:
        """The controller learns of a dead link by itself. A new shape it is told."""
        reshaped = epoch.shape != self.links.epoch.shape
        self.links.enter(epoch)
        if reshaped:
            self._install(trial, epoch)

    def _install(self, trial: Trial, epoch: Epoch) -> None:
        gap_s = FLOWLET_GAP_FRAMES * wire.frame_time_s(trial.rate_bps)
        self.driver.install(trial.routing_in(epoch), Tuning(trial.tags, gap_s))

    def _settle(self, trial: Trial, epoch: Epoch) -> None:
        self.enter(trial, epoch)
        self.driver.wait_for(epoch.dead)
        if self.switches.datapath != NFTABLES:  # there, only flowlets are remembered
            self.switches.forget_decisions()

    def _stamp(self, trial: Trial) -> None:
        flows = trial.schedule.flows
        wanted = (trial.tags, [flow.packet for flow in flows]) if trial.tags > 1 else None
        if wanted != self._stamped:
            spraying.stamp(self.fabric.gpus, flows, trial.tags)
            self._stamped = wanted

    def _set_timeout(self, timeout_s: float, trial: Trial) -> None:
        transport.tune(self.fabric, timeout_s, fine=trial.fine)
        self.timeout_s, self._fine = timeout_s, trial.fine

    def _longest_queue_s(self, epoch: Epoch, routes: Sequence[Route]) -> float:
        """If every flow had its whole window waiting at one link."""
        return max(
            flows
            * transport.WINDOW_FRAMES
            * wire.frame_time_s(self.fabric.links[link].rate_bps * epoch.speeds.get(link, 1))
            for link, flows in link_shares(routes).items()
        )
