"""Keep the switches' rules right through a run, and note where they send each flow."""

from collections.abc import Sequence

from testbed.emulator.rerouting import path_rules
from testbed.engine import Reroute, Table, after_moves
from testbed.experiment import Experiment
from testbed.fabric.elements import Prefix, Route
from testbed.fabric.failures import Epoch
from testbed.fabric.rules import Rule
from testbed.fabric.walk import Choices, Walker
from testbed.roce.switching.switches import Switches
from testbed.routing import LinkReading, Reactor


def routes_in(experiment: Experiment, number: int, choices: Choices | None = None) -> list[Route]:
    """The switches hash as the Walker does."""
    x, epoch = experiment, experiment.epochs[number]
    walker = Walker(x.fabric, x.routing_in(epoch)(epoch.dead), epoch.dead, choices, x.policy.hashes)
    return [
        () if i in x.cut_off[number] else walker.route(flow.packet)
        for i, flow in enumerate(x.workload.flows)
    ]


class Control:
    """It needs no controller's process: new rules are in place as a link fails or returns."""

    def __init__(self, experiment: Experiment, switches: Switches, reactor: Reactor | None) -> None:
        self._switches, self._reactor = switches, reactor
        self._gpus: dict[int, str] = {}
        self._choices: list[Choices] = []
        self.reroutes: list[Reroute] = []
        self.adopt(experiment)

    def adopt(self, experiment: Experiment) -> None:
        """Work all out now, since a policy may take its time. Then call `enter`."""
        x = self._experiment = experiment
        self._rules = [x.routing_in(epoch)(epoch.dead) for epoch in x.epochs]
        self._routes = [routes_in(x, number) for number in range(len(x.epochs))]
        self._contexts = [x.context_in(epoch) for epoch in x.epochs] if self._reactor else []
        self._number, self._pins = 0, dict[str, list[Rule]]()
        self.reroutes.clear()
        for access in map(x.access_in, x.epochs):
            for src, dst, port, *_ in x.workload.flows:
                start, end = access.ends(src, dst, port)
                self._gpus |= {start.address: src, end.address: dst}

    @property
    def epoch(self) -> Epoch:
        return self._experiment.epochs[self._number]

    @property
    def routes(self) -> list[list[Route]]:
        """As each epoch begins. A flowlet's are those that the switches had chosen by its end."""
        x, found = self._experiment, list(self._routes)
        if x.policy.flowlets:
            for number, choices in enumerate([*self._choices, self._switches.choices]):
                found[number] = routes_in(x, number, choices)
        return [
            after_moves(own, self.reroutes, range(x.routed_in(number), number))
            for number, own in enumerate(found)
        ]

    def enter(self, number: int) -> None:
        if number:
            self._choices.append(self._switches.choices)
        if self._experiment.routed_in(number) == number:
            self._pins = {}
        self._number = number
        self._switches.set_speeds(self.epoch.speeds)
        self._install()

    def react(self, now_s: float, rates_bps: Table, queues_bytes: Table) -> None:
        """Ask a policy that reacts, and carry out its moves."""
        x, number = self._experiment, self._number
        assert self._reactor
        links = zip(x.fabric.links, rates_bps.tolist(), queues_bytes.tolist(), strict=True)
        readings = [
            LinkReading(bps, bps / y.rate_bps, queue, y.rate_bps) for y, bps, queue in links
        ]
        since = x.routed_in(number)
        routes: Sequence[Route] = self._routes[number]
        routes = after_moves(routes, self.reroutes, range(since, number + 1))
        if paths := self._reactor(self._contexts[since], routes, readings):
            for flow, path in paths.items():
                for switch, rule in path_rules(
                    x.access_in(self.epoch), x.workload.flows[flow], path
                ):
                    self._pins.setdefault(switch, []).insert(0, rule)
            self.reroutes.append(Reroute(now_s, number, {n: (y,) for n, y in paths.items()}))
            self._install()

    def _install(self) -> None:
        rules, names = self._rules[self._number], self._experiment.fabric.switches
        pinned = {name: [*self._pins.get(name, ()), *rules.get(name, ())] for name in names}
        self._switches.install(pinned, self._gpus, self._routes[self._number])

    def dump(self) -> str:
        rules = self._rules[self._number]
        return "\n".join(
            f"# {name}\n" + "".join(f"{_text(rule)}\n" for rule in rules.get(name, ()))
            for name in self._experiment.fabric.switches
        )


def _text(rule: Rule) -> str:
    inlet = f" in_port={rule.in_port}" * (rule.in_port is not None)
    source = f" src={Prefix(rule.source[0])} src_port={rule.source[1]}" if rule.source else ""
    return f"dst={rule.dst}{inlet}{source} {rule.action}"
