"""The `fabric` section of a scenario, and the Fabric that it describes."""

import re
from collections import Counter
from functools import lru_cache
from typing import Annotated, Any, Self

from pydantic import model_validator

from scenarios.spec.fields import KeyProblem, Name, Rate, Section, between, one_of, suggest
from testbed.fabric.clos import BUILDERS, Geometry
from testbed.fabric.custom import custom
from testbed.fabric.graph import Cable, Fabric, gpu_name
from testbed.memory import uncollected

CUSTOM = "custom"
MOST_GPUS = 262_144
MOST_UPLINKS = 262_144
NVLINK_TO_NIC = 9

# A switch's name begins those of its interfaces, which Linux ends at 15 characters.
SWITCH_NAME = re.compile(r"(?!s\d+g\d+$|nvsw|(lo|all|default|none|trial)$)[a-z][a-z0-9_]{0,9}")


class LinkSection(Section):
    link: tuple[Name, Name]
    rate: Rate | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_pair(cls, data: Any) -> Any:
        return {"link": data} if isinstance(data, list) else data


class FabricSection(Section):
    kind: Annotated[str, one_of([*BUILDERS, CUSTOM])] = "rail-optimized"
    servers: Annotated[int, between(1, MOST_GPUS)]
    gpus_per_server: Annotated[int, between(1, 128)] = 8
    stripes: Annotated[int, between(1, MOST_GPUS)] | None = None
    spines: Annotated[int, between(0, 1024)] | None = None
    radix: Annotated[int, between(2, 2048)] | None = None
    nic_rate: Rate = 400e9
    uplink_rate: Rate | None = None
    nvlink_rate: Rate | None = None
    switches: tuple[Name, ...] = ()
    links: tuple[LinkSection, ...] = ()

    def resolved(self) -> Self:
        """With the defaults that depend on other keys filled in."""
        update: dict[str, float] = {
            "uplink_rate": self.uplink_rate or self.nic_rate,
            "nvlink_rate": self.nvlink_rate or NVLINK_TO_NIC * self.nic_rate,
        }
        if self.kind != CUSTOM:
            width, spines = self.sizing
            update |= {"stripes": -(-self.servers // width), "spines": spines}
        return self.model_copy(update=update)

    def check(self) -> None:
        """Raise KeyProblem, paths starting inside this section, if it cannot be built."""
        if (gpus := self.servers * self.gpus_per_server) > MOST_GPUS:
            raise KeyProblem(("servers",), f"makes {gpus:,} GPUs; the limit is {MOST_GPUS:,}")
        custom_only, never_custom = ("switches", "links"), ("stripes", "spines", "radix")
        for key in never_custom if self.kind == CUSTOM else custom_only:
            if getattr(self, key) not in (None, ()):
                raise KeyProblem((key,), f"does not apply to a {self.kind} fabric")
        if self.kind == CUSTOM:
            self._check_custom()
        else:
            self._check_two_tiers()

    def build(self) -> Fabric:
        return _build(self.resolved())

    @property
    def sizing(self) -> tuple[int, int]:
        """Of a two-tier fabric: servers in a stripe, and spines."""
        return self._by_radix(self.radix) if self.radix else self._as_written()

    @property
    def _leaves_per_stripe(self) -> int:
        return 1 if self.kind == "tor" else self.gpus_per_server

    def _one_to_one(self, width: int) -> int:
        """As many spines as a leaf has NICs."""
        return width * self.gpus_per_server // self._leaves_per_stripe

    def _as_written(self) -> tuple[int, int]:
        width = max(1, self.servers // (self.stripes or 1))
        if self.kind == "rail-only" and width == self.servers:
            return width, 0
        return width, self._one_to_one(width) if self.spines is None else self.spines

    def _by_radix(self, radix: int) -> tuple[int, int]:
        """Half of a leaf's ports face down, unless it is the only switch of its rail."""
        if self.kind == "rail-only" and self.servers <= radix:
            return self.servers, 0
        width = min(self.servers, radix // 2 // self._one_to_one(1))
        if not width:
            raise KeyProblem(("radix",), f"half of {radix} ports cannot hold one server's NICs")
        return width, self._one_to_one(width)

    def _check_two_tiers(self) -> None:
        sized = self.resolved()
        stripes, spines = sized.stripes or 1, sized.spines or 0
        leaves = stripes * self._leaves_per_stripe
        if self.radix:
            for key in ("stripes", "spines"):
                if getattr(self, key) not in (None, getattr(sized, key)):
                    message = f"radix {self.radix} makes it {getattr(sized, key)}; leave one out"
                    raise KeyProblem((key,), message)
            if (ports := stripes if self.kind == "rail-only" else leaves) > self.radix:
                message = f"a spine would need {ports} ports; two tiers of this radix are too few"
                raise KeyProblem(("radix",), message)
        elif self.servers % (self.stripes or 1):
            fits = [str(n) for n in range(1, self.servers + 1) if self.servers % n == 0]
            raise KeyProblem(
                ("stripes",),
                f"{self.servers} servers do not divide into {self.stripes} equal stripes; "
                f"these do: {', '.join(fits[:12])}",
            )
        if stripes > 1 and not spines:
            raise KeyProblem(("spines",), f"{stripes} stripes need a spine to join them")
        if (uplinks := leaves * spines) > MOST_UPLINKS:
            raise KeyProblem(
                ("spines",), f"makes {uplinks:,} uplinks; the limit is {MOST_UPLINKS:,}"
            )

    def _gpus(self) -> list[str]:
        return [gpu_name(s, g) for s in range(self.servers) for g in range(self.gpus_per_server)]

    def _check_custom(self) -> None:
        for index, name in enumerate(self.switches):
            if not SWITCH_NAME.fullmatch(name):
                message = (
                    "a name has up to 10 letters, digits and _, and is not a GPU's, an NVSwitch's "
                    "or one that Linux keeps"
                )
                raise KeyProblem(("switches", index), message)
            if name in self.switches[:index]:
                raise KeyProblem(("switches", index), f"{name} is listed twice")
        gpus, seen = dict.fromkeys(self._gpus()), set()
        nodes = dict.fromkeys(self.switches) | gpus
        for index, entry in enumerate(self.links):
            ends = frozenset(entry.link)
            for end in entry.link:
                if end not in nodes:
                    message = f"there is no switch or GPU {end!r}; {suggest(end, nodes)}"
                    raise KeyProblem(("links", index), message)
            if len(ends) < 2 or ends <= gpus.keys():
                raise KeyProblem(("links", index), "a link joins a switch to another node")
            if ends in seen:
                raise KeyProblem(("links", index), "is listed twice; give one link the summed rate")
            seen.add(ends)
        cabled = Counter(end for entry in self.links for end in entry.link)
        for gpu in gpus:
            if cabled[gpu] != 1:
                raise KeyProblem(
                    ("links",),
                    f"{gpu} has {cabled[gpu]} links, but each of the {self.servers} x "
                    f"{self.gpus_per_server} GPUs has exactly one NIC",
                )


@lru_cache(maxsize=4)
@uncollected()
def _build(section: FabricSection) -> Fabric:
    """`section` is resolved."""
    assert section.uplink_rate and section.nvlink_rate
    if section.kind != CUSTOM:
        width, spines = section.sizing
        geometry = Geometry(
            servers=section.servers,
            gpus_per_server=section.gpus_per_server,
            stripe_servers=width,
            spines=spines,
            nic_rate_bps=section.nic_rate,
            uplink_rate_bps=section.uplink_rate,
            nvlink_rate_bps=section.nvlink_rate,
        )
        return BUILDERS[section.kind](geometry)
    cables = []
    for entry in section.links:
        a, b = sorted(entry.link, key=lambda end: end in section.switches)
        if a in section.switches:
            cables.append(Cable(a, b, "uplink", entry.rate or section.uplink_rate))
        else:
            cables.append(Cable(a, b, "nic", entry.rate or section.nic_rate))
    return custom(
        servers=section.servers,
        gpus_per_server=section.gpus_per_server,
        switches=section.switches,
        cables=cables,
        nvlink_rate_bps=section.nvlink_rate,
    )
