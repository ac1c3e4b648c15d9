"""Which datapath each variant runs on, and whether this host can run it at all."""

import os
from typing import NamedTuple

from controllers.policies import STATEFUL
from scenarios import restart, sizing
from scenarios.forecast import Forecast
from scenarios.plan import first_plans
from scenarios.spec.scenario import Scenario
from testbed.emulator import commands, sandbox, scale, wire
from testbed.emulator.datapath import NFTABLES, OVS
from testbed.errors import HostError

# What userspace Open vSwitch does on two modest cores. The choice rests on these and not on a
# measurement, because each datapath has its own hash, and a seed must always give the same paths.
OVS_FRAMES_A_SECOND = 7500
OVS_FRAMES_A_RUN = 40_000
OVS_GPUS, OVS_CABLES = 64, 384
NFTABLES_SPEEDUP = 4


class Choice(NamedTuple):
    datapath: str
    reason: str = ""
    """Why `auto` left Open vSwitch."""


def choose(scenario: Scenario) -> dict[str, Choice]:
    """For each variant. Raises HostError, before anything starts, if one of them cannot run."""
    commands.require_programs(commands.ANY_DATAPATH)
    for variant in scenario.variants.values():
        scale.refuse_large_fabric(variant.fabric.build(), variant.emulation.datapath)
    # If one variant is too much for Open vSwitch, all leave it, so that one rate can serve them.
    reason = "" if os.geteuid() == 0 else "Open vSwitch needs root"
    for plan in first_plans(scenario):
        fixed_bps = plan.variant.emulation.link_rate
        forecast = sizing.scaled(
            restart.until_fatal(Forecast.of(plan)), fixed_bps or scale.USUAL_BPS
        )
        sizing.trial(forecast)
        if plan.variant.emulation.datapath == "auto":
            reason = reason or _too_much_for_ovs(forecast)
    choices = {}
    for name, variant in scenario.variants.items():
        if variant.emulation.datapath != "auto":
            choices[name] = Choice(variant.emulation.datapath)
        elif variant.routing in STATEFUL:
            choices[name] = Choice(NFTABLES, f"Open vSwitch cannot do {variant.routing} routing")
        else:
            choices[name] = Choice(NFTABLES, reason) if reason else Choice(OVS)
    if any(choice.datapath != NFTABLES for choice in choices.values()):
        if os.geteuid() != 0:
            raise HostError("Open vSwitch needs root. Use sudo, or set emulation.datapath to auto.")
        commands.require_programs()
    sandbox.require_namespaces()
    return choices


def _too_much_for_ovs(forecast: Forecast) -> str:
    plan = forecast.plan
    if len(plan.fabric.gpus) > OVS_GPUS:
        return f"Open vSwitch is too slow for over {OVS_GPUS} GPUs"
    if len(plan.fabric.links) // 2 > OVS_CABLES:
        return f"Open vSwitch is too slow for over {OVS_CABLES} cables"
    outside = (f for f in plan.schedule.flows if not plan.fabric.same_server(f.src, f.dst))
    frames = sum(flow.size_bytes for flow in outside) / wire.FRAME_PAYLOAD_BYTES
    if not plan.variant.emulation.link_rate:
        return "Open vSwitch is too slow for so much traffic" * (frames > OVS_FRAMES_A_RUN)
    too_fast = frames / forecast.pace_s > OVS_FRAMES_A_SECOND
    return "Open vSwitch is too slow for this link rate" * too_fast
