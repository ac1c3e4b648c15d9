"""A strict nftables for the netdev family. It takes a script's text and forwards frames.

An expression compiles to its type and a function of a Passage. A function that gives None, as for
a missing header or a key that a map lacks, ends its rule, as in the kernel.
"""

import math
import re
from dataclasses import dataclass, field
from ipaddress import IPv4Network
from itertools import count

from tests.controllers.frames import IPV4, TCP, UDP, Frame, Refused, digest, require

MOST_HOOKED = 255
KEYWORDS = {"ip", "tcp", "table", "chain", "map", "set", "counter", "drop", "meta", "mark", "fwd"}
NAME = r"[a-zA-Z_][\w.-]*"
SELECTORS = {
    "ip saddr": ("address", lambda x: x.ip("src")),
    "ip daddr": ("address", lambda x: x.ip("dst")),
    "ip protocol": ("protocol", lambda x: x.ip("protocol")),
    "ip length": ("number", lambda x: x.ip("length")),
    "th sport": ("port", lambda x: x.ip("src_port")),
    "th dport": ("port", lambda x: x.ip("dst_port")),
    "tcp sport": ("port", lambda x: x.ip("src_port") if x.frame.protocol == TCP else None),
    "tcp dport": ("port", lambda x: x.ip("dst_port") if x.frame.protocol == TCP else None),
    "meta mark": ("number", lambda x: x.mark),
    "meta iif": ("device", lambda x: x.device),
    "iif": ("device", lambda x: x.device),
}


@dataclass
class Passage:
    """A frame on its way through a table."""

    frame: Frame
    device: str
    now_s: float
    mark: int = 0

    def ip(self, name):
        return getattr(self.frame, name) if self.frame.eth_type == IPV4 else None


@dataclass
class Set:
    """A map, if it has a type of value."""

    key: str
    value: str | None = None
    flags: tuple = ()
    timeout_s: float = math.inf
    size: float = math.inf
    elements: dict = field(default_factory=dict)
    """Each key's value, and when it expires."""

    def get(self, key, now_s):
        value, until_s = self.elements.get(key, (None, math.inf))
        return value if now_s < until_s else None

    def update(self, key, value, now_s):
        """An element that is there keeps its value, and only its time starts again."""
        old = self.get(key, now_s)
        if key is None or value is None or (old is None and len(self.elements) >= self.size):
            return False
        self.elements[key] = (value if old is None else old, now_s + self.timeout_s)
        return True


@dataclass
class Rule:
    text: str
    steps: list = field(compare=False)


@dataclass
class Table:
    sets: dict = field(default_factory=dict)
    chains: dict = field(default_factory=dict)
    hooks: dict = field(default_factory=dict)
    """For each device, its chain and that chain's policy."""


class FakeNftables:
    """One network namespace, with these devices."""

    def __init__(self, devices):
        self.devices, self.tables, self.now_s = set(devices), {}, 0.0

    def load(self, script):
        require(script.endswith("\n"), "the last line is not ended")
        lines = iter(script.splitlines())
        for line in lines:
            found = re.fullmatch(rf"(add |delete |)table netdev ({NAME})( \{{)?", line)
            require(found and bool(found[1]) != bool(found[3]), f"unknown command: {line}")
            require((name := found[2]) not in KEYWORDS, f"{name} is a keyword")
            if found[1] == "delete ":
                require(self.tables.pop(name, None), f"no table {name}")
                continue
            table = self.tables.setdefault(name, Table())
            for inner in _block(lines) if found[3] else ():
                self._declare(table, inner, lines)

    def _declare(self, table, line, lines):
        """A chain that exists already is added to."""
        if found := re.fullmatch(rf"(set|map) ({NAME}) \{{ (.*) \}}", line):
            require(found[2] not in table.sets, f"{found[2]} exists")
            table.sets[found[2]] = _Parser(found[3], table, self.devices).set(found[1] == "map")
        elif found := re.fullmatch(rf"chain ({NAME}) \{{", line):
            rules = []
            for text in _block(lines):
                if text.startswith("type "):
                    self._hook(table, found[1], text)
                else:
                    rules.append(Rule(text, _Parser(text, table, self.devices).rule()))
            table.chains.setdefault(found[1], []).extend(rules)
        else:
            raise Refused(f"unknown declaration: {line}")

    def _hook(self, table, chain, line):
        form = r"type filter hook ingress devices = \{ (.+) \} priority 0; policy (drop|accept);"
        require(found := re.fullmatch(form, line), f"unknown hook: {line}")
        require(len(names := found[1].split(", ")) <= MOST_HOOKED, "too many devices in a chain")
        for name in names:
            device = _Parser(name, table, self.devices).literal("device")
            taken = any(device in each.hooks for each in self.tables.values())
            require(not taken, f"{device} is hooked twice")
            table.hooks[device] = (chain, found[2])

    def forward(self, frame, device):
        """The device that it leaves by, or None if it is dropped."""
        table = next((each for each in self.tables.values() if device in each.hooks), None)
        chain, policy = table.hooks[device] if table else (None, "accept")
        out = table and _run(table, chain, Passage(frame, device, self.now_s))
        require(out or policy == "drop", f"a frame on {device} goes up to the host's own stack")
        return out


def _block(lines):
    for line in lines:
        if line == "}":
            return
        yield line
    raise Refused("a block is never closed")


def _run(table, chain, passage):
    for rule in table.chains[chain]:
        for step in rule.steps:
            match step(passage):
                case True:
                    continue
                case ("fwd", device) if device:
                    return device
                case ("goto", target):
                    return _run(table, target, passage)
                case ("jump", target) if out := _run(table, target, passage):
                    return out
            break
    return None


class _Parser:
    def __init__(self, text, table, devices):
        self.text, self.table, self.devices = text, table, devices
        self.words = re.findall(r"[,;]|[^\s,;]+", text)

    def accept(self, phrase):
        words = phrase.split()
        if found := self.words[: len(words)] == words:
            del self.words[: len(words)]
        return found

    def expect(self, phrase):
        require(self.accept(phrase), f"expected `{phrase}` in: {self.text}")

    def take(self, pattern):
        found = self.words and re.fullmatch(pattern, self.words[0])
        require(found, f"unknown word {self.words[:1]} in: {self.text}")
        return self.words.pop(0)

    def literal(self, kind):
        if kind == "device":
            require((name := self.take(r'".{1,15}"')[1:-1]) in self.devices, f"no device {name}")
            return name
        if kind == "protocol":
            return {"tcp": TCP, "udp": UDP}[self.take("tcp|udp")]
        number = int(self.take(r"\d+"))
        require(number < {"port": 2**16, "number": 2**32}.get(kind, 0), f"{number} is no {kind}")
        return number

    def elements(self, key, value):
        self.expect("{")
        found = {}
        while not found or self.accept(","):
            require((own := self.literal(key)) not in found, f"the key {own} is there twice")
            self.expect(":")
            found[own] = (self.literal(value), math.inf)
        self.expect("}")
        return found

    def set(self, is_map):
        self.expect("typeof")
        made = Set(self.key()[0])
        if is_map:
            self.expect(":")
            made.value = self.key()[0]
        self.expect(";")
        while self.words:
            if self.accept("flags"):
                while not made.flags or self.accept(","):
                    made.flags += (self.take("dynamic|timeout"),)
            elif self.accept("timeout"):
                made.timeout_s = int(self.take(r"[1-9]\d*ms")[:-2]) / 1000
            elif self.accept("size"):
                made.size = self.literal("number")
            else:
                self.expect("elements =")
                made.elements = self.elements(made.key, made.value)
            self.expect(";")
        return made

    def named_set(self, key):
        require((name := self.take(f"@{NAME}")[1:]) in self.table.sets, f"no set or map {name}")
        found = self.table.sets[name]
        require(key in (None, found.key), f"{name} has another type of key")
        return found

    def modulus(self):
        self.expect("mod")
        require(number := self.literal("number"), "the modulus is 0")
        return number

    def key(self):
        if self.accept("numgen inc"):
            turns, modulus = count(), self.modulus()
            return "number", lambda x: next(turns) % modulus
        if self.accept("jhash"):
            (_, hashed), modulus = self.key(), self.modulus()
            self.expect("seed")  # without one the kernel draws its own
            seed = self.literal("number")
            return (
                "number",
                lambda x: None if (v := hashed(x)) is None else digest(seed, v) % modulus,
            )
        parts = []
        while not parts or self.accept("."):
            name = next(filter(self.accept, SELECTORS), None)
            require(name, f"unknown statement: {self.text}")
            parts.append(SELECTORS[name])
        if len(parts) == 1:
            return parts[0]
        kinds, getters = zip(*parts, strict=True)
        return ".".join(kinds), lambda x: None if None in (v := (*(g(x) for g in getters),)) else v

    def value(self, kind):
        if self.words and re.match(r'["\d]', self.words[0]):
            constant = self.literal(kind)
            return lambda x: constant
        found, key = self.key()
        if not self.accept("map"):
            require(found == kind, f"expected a {kind} in: {self.text}")
            return key
        if self.words[:1] == ["{"]:
            mapping = Set(found, kind, elements=self.elements(found, kind))
        else:
            require((mapping := self.named_set(found)).value == kind, f"the map gives no {kind}")
        return lambda x: mapping.get(key(x), x.now_s)

    def rule(self):
        steps = []
        while self.words:
            steps.append(verdict := self.verdict())
            require(not (verdict and self.words), f"a statement follows the verdict: {self.text}")
            steps[-1] = verdict or self.statement()
        return steps

    def verdict(self):
        if way := next(filter(self.accept, ("fwd to", "dup to")), None):
            device = self.value("device")
            if way == "dup to":  # or the frame would go on to the next rule too
                self.expect("drop")
            return lambda x: ("fwd", device(x))
        if way := next(filter(self.accept, ("goto", "jump")), None):
            require((chain := self.take(NAME)) in self.table.chains, f"no chain {chain}")
            return lambda x: (way, chain)
        return None

    def statement(self):
        if self.accept("counter"):
            return lambda x: True
        if self.accept("meta mark set"):
            value = self.value("number")

            def set_mark(passage):
                if (mark := value(passage)) is not None:
                    passage.mark = mark
                return mark is not None

            return set_mark
        return self.update() if self.accept("update") else self.comparison()

    def update(self):
        target = self.named_set(None)
        require("dynamic" in target.flags, "the set is not dynamic")
        self.expect("{")
        kind, key = self.key()
        require(kind == target.key, "the set has another type of key")
        self.accept("counter")
        require(self.accept(":") == bool(target.value), "a map, and no set, takes a value")
        value = self.value(target.value) if target.value else lambda x: True
        self.expect("}")
        return lambda x: target.update(key(x), value(x), x.now_s)

    def comparison(self):
        kind, get = self.key()
        if self.accept("!="):
            members = self.named_set(kind)
            return lambda x: get(x) is not None and members.get(get(x), x.now_s) is None
        if self.accept(">="):
            wanted = range(self.literal(kind), 2**32)
        elif kind == "address":
            block = IPv4Network(self.take(r"[\d.]+(/\d+)?"), strict=False)
            wanted = range(int(block[0]), int(block[-1]) + 1)
        else:
            wanted = [self.literal(kind)]
        return lambda x: (value := get(x)) is not None and value in wanted
