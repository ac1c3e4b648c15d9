"""Show a packet's real path, hop by hop, with the rule that it matched in each switch."""

from collections.abc import Iterator
from ipaddress import IPv4Address

from scenarios import naming
from scenarios.hands_on.controls import Setting
from scenarios.plan import Plan
from testbed.emulator.engine import Emulator
from testbed.errors import InputError
from testbed.fabric.graph import Fabric, Path
from testbed.fabric.rules import FirstLive, Flowlet, Hash, Output, Rule
from testbed.fabric.walk import Packet, Walker

OTHER_PORT = 9001


def chosen_packet(plan: Plan, src: str | None, dst: str | None, port: int | None) -> Packet:
    """That of the workload's flow between these GPUs, if it has one, unless `port` is given."""
    fabric = plan.fabric
    if src is None or dst is None:
        if src is not None:
            raise InputError("Name both GPUs, such as s0g0 s4g0, or neither.")
        flows = [plan.schedule.flows[i] for i in plan.schedule.telling_flows(fabric)]
        src, dst = max(flows, key=lambda f: fabric.leaf_of[f.src] != fabric.leaf_of[f.dst])[:2]
    ends = naming.gpu(fabric, src), naming.gpu(fabric, dst)
    if ends[0] == ends[1]:
        raise InputError(f"A packet from {src} to itself goes nowhere.")
    own = next((flow.packet for flow in plan.schedule.flows if flow[:2] == ends), None)
    return own if own and port is None else Packet(*ends, port or OTHER_PORT)


def trace(emulator: Emulator, setting: Setting, packet: Packet) -> Iterator[str]:
    """The switches hold the setting's rules already."""
    fabric, trial = setting.plan.fabric, setting.trial
    walker = Walker(fabric, trial.routing(setting.dead), setting.dead)
    walker.route(packet)  # says why there is no path, where a probe would only get lost
    if fabric.same_server(packet.src, packet.dst):
        yield f"{packet.src} and {packet.dst} share a server: NVLink joins them, with no rule."
        return
    (route,) = emulator.trace([packet], trial.tags)
    source, target = (IPv4Address(fabric.gpus[gpu].address) for gpu in packet[:2])
    yield (
        f"A probe from {packet.src} ({source}:{packet.src_port}) to {packet.dst} "
        f"({target}:{packet.dst_port}), under {setting.name}, seed {setting.plan.seed}:"
    )
    yield from _hops(emulator, fabric, walker, packet, route[0])
    if others := list(dict.fromkeys(route))[1:]:
        yield "Other packets of this flow took:"
        yield from (f"  {' > '.join(fabric.nodes_on(path))}" for path in others)


def _hops(
    emulator: Emulator, fabric: Fabric, walker: Walker, packet: Packet, path: Path
) -> Iterator[str]:
    yield f"  {packet.src} sends to {fabric.links[path[0]].dst}"
    for inlet, outlet in zip(path, (fabric.links[i] for i in path[1:]), strict=False):
        came = fabric.links[inlet]
        yield f"  {came.dst}: in by port {came.dst_port}, out by {outlet.src_port} to {outlet.dst}"
        if rule := walker.rule(packet, inlet):
            yield f"      rule: {_worded(fabric, came.dst, rule)}"
        if own_words := emulator.explain(packet, inlet):
            yield f"      in the switch: {own_words}"


def _worded(fabric: Fabric, switch: str, rule: Rule) -> str:
    conditions = [f"to {rule.dst}"]
    if rule.in_port is not None:
        conditions.append(f"in by port {rule.in_port}")
    if rule.source is not None:
        conditions.append(f"from {IPv4Address(rule.source[0])}:{rule.source[1]}")
    action = rule.action
    ports = (action.port,) if isinstance(action, Output) else action.ports
    peers = ", ".join(fabric.links[fabric.ports[switch][port]].dst for port in ports)
    verbs = {
        Output: "send to",
        FirstLive: "send to the first that is up of",
        Hash: "hash over",
        Flowlet: "give a flowlet of data the least loaded of, and hash a probe over,",
    }
    return f"{', '.join(conditions)}: {verbs.get(type(action), 'spray over')} {peers}"
