"""The `fabric` section of a scenario, and the Fabric that it describes."""

from functools import lru_cache
from typing import Annotated, Any, Self

from pydantic import BeforeValidator

from scenarios.spec.fields import KeyProblem, Name, Rate, Section, between, one_of
from scenarios.spec.wiring import check_wiring
from testbed.fabric.clos import BUILDERS, Geometry
from testbed.fabric.custom import custom
from testbed.fabric.graph import Cable, Fabric
from testbed.fabric.grid import SHAPES, TORUS, Grid
from testbed.fabric.railx import railx
from testbed.fabric.storage import Storage
from testbed.memory import uncollected

CUSTOM, RAILX = "custom", "railx"
MOST_SERVERS = 2**20  # these can be priced; the limits that follow are on what is built
MOST_CHIPS = 1024
MOST_IN_A_SERVER = 128
MESH_TO_PORTS = 2
MOST_GPUS = 262_144
MOST_UPLINKS = 262_144
NVLINK_TO_NIC = 9


ONLY_FOR = {
    **dict.fromkeys(("servers", "uplink_rate"), (*BUILDERS, CUSTOM)),
    **dict.fromkeys(("stripes", "spines", "storage_nodes", "storage_rail"), (*BUILDERS,)),
    **dict.fromkeys(("switches", "links"), (CUSTOM,)),
    **dict.fromkeys(("mesh", "ports", "nodes", "shape"), (RAILX,)),
    "radix": (*BUILDERS, RAILX),
}


class LinkSection(Section):
    link: tuple[Name, Name]
    rate: Rate | None = None


def _link(data: Any) -> Any:
    return {"link": data} if isinstance(data, list) else data


class FabricSection(Section):
    kind: Annotated[str, one_of([*BUILDERS, RAILX, CUSTOM])] = "rail-optimized"
    servers: Annotated[int, between(1, MOST_SERVERS)] | None = None
    gpus_per_server: Annotated[int, between(1, 4096)] = 8
    stripes: Annotated[int, between(1, MOST_SERVERS)] | None = None
    spines: Annotated[int, between(0, 1024)] | None = None
    radix: Annotated[int, between(2, 2048)] | None = None
    nic_rate: Rate = 400e9
    uplink_rate: Rate | None = None
    nvlink_rate: Rate | None = None
    switches: tuple[Name, ...] = ()
    links: tuple[
        Annotated[
            LinkSection,
            BeforeValidator(_link, json_schema_input_type=LinkSection | tuple[str, str]),
        ],
        ...,
    ] = ()
    mesh: Annotated[int, between(1, 32)] | None = None
    ports: Annotated[int, between(1, 64)] | None = None
    nodes: Annotated[int, between(2, 1024)] | None = None
    shape: Annotated[str, one_of(SHAPES)] | None = None
    storage_nodes: Annotated[int, between(0, 128)] = 0
    storage_rail: bool = False

    @property
    def grid(self) -> Grid:
        """Of a RailX fabric. By default a row has one more node than a node has rails."""
        mesh, ports = self.mesh or 1, self.ports or 2
        return Grid(mesh, ports, self.nodes or mesh * ports + 1)

    @property
    def chosen_shape(self) -> str:
        return self.shape or TORUS * (self.kind == RAILX)

    @property
    def server_count(self) -> int:
        if self.kind == RAILX:
            return self.grid.nodes**2
        if self.servers is None:
            raise KeyProblem(("servers",), "this key is required")
        return self.servers

    @property
    def gpus(self) -> int:
        return self.server_count * (
            self.grid.mesh**2 if self.kind == RAILX else self.gpus_per_server
        )

    def resolved(self) -> Self:
        """With the defaults that depend on other keys filled in."""
        update: dict[str, object] = {
            "uplink_rate": self.uplink_rate or self.nic_rate,
            "nvlink_rate": self.nvlink_rate or NVLINK_TO_NIC * self.nic_rate,
        }
        if self.kind == RAILX:
            mesh_rate = self.nvlink_rate or MESH_TO_PORTS * self.grid.ports * self.nic_rate
            update = self.grid._asdict() | {"shape": self.chosen_shape, "nvlink_rate": mesh_rate}
        elif self.kind != CUSTOM:
            width, spines = self.sizing
            update |= {"stripes": -(-self.server_count // width), "spines": spines}
        return self.model_copy(update=update)

    def check(self) -> None:
        """Raise KeyProblem, paths starting inside this section, if there can be no such fabric."""
        for key, kinds in ONLY_FOR.items():
            if (
                self.kind not in kinds
                and getattr(self, key) != FabricSection.model_fields[key].default
            ):
                raise KeyProblem((key,), f"does not apply to a {self.kind} fabric")
        if self.kind == RAILX:
            self._check_grid()
        elif self.kind == CUSTOM:
            self.check_size()
            check_wiring(
                self.switches,
                [entry.link for entry in self.links],
                self.server_count,
                self.gpus_per_server,
            )
        else:
            self._check_clos()

    def check_size(self) -> None:
        """Likewise, if it is too large to be built."""
        beyond = "`railbed cost` has no such limit"
        most, key = (MOST_CHIPS, "nodes") if self.kind == RAILX else (MOST_GPUS, "servers")
        if self.gpus > most:
            raise KeyProblem((key,), f"makes {self.gpus:,} GPUs; the limit is {most:,}; {beyond}")
        if self.kind != RAILX and self.gpus_per_server > MOST_IN_A_SERVER:
            raise KeyProblem(("gpus_per_server",), f"the limit is {MOST_IN_A_SERVER}; {beyond}")
        if self.kind in BUILDERS:
            width, spines = self.sizing
            stripes = -(-self.server_count // width)
            leaves = stripes * self.leaves_per_stripe
            if (ports := stripes if self.kind == "rail-only" else leaves) > (self.radix or ports):
                message = f"a spine would need {ports} ports; two tiers of this radix are too few"
                raise KeyProblem(("radix",), f"{message}; {beyond}")
            if (uplinks := leaves * spines) > MOST_UPLINKS:
                raise KeyProblem(
                    ("spines",), f"makes {uplinks:,} uplinks; the limit is {MOST_UPLINKS:,}"
                )

    def build(self) -> Fabric:
        # Every shape of a RailX has the same cables.
        return _build(self.resolved().model_copy(update={"shape": None}))

    @property
    def sizing(self) -> tuple[int, int]:
        """Of a two-tier fabric: servers in a stripe, and spines."""
        return self._by_radix(self.radix) if self.radix else self._as_written()

    @property
    def leaves_per_stripe(self) -> int:
        return 1 if self.kind == "tor" else self.gpus_per_server

    def _one_to_one(self, width: int) -> int:
        """As many spines as a leaf has NICs."""
        return width * self.gpus_per_server // self.leaves_per_stripe

    def _as_written(self) -> tuple[int, int]:
        width = max(1, self.server_count // (self.stripes or 1))
        if self.kind == "rail-only" and width == self.server_count:
            return width, 0
        return width, self._one_to_one(width) if self.spines is None else self.spines

    def _by_radix(self, radix: int) -> tuple[int, int]:
        """Half of a leaf's ports face down, unless it is the only switch of its rail."""
        if self.kind == "rail-only" and self.server_count <= radix:
            return self.server_count, 0
        width = min(self.server_count, radix // 2 // self._one_to_one(1))
        if not width or radix < 4:
            raise KeyProblem(("radix",), f"half of {radix} ports cannot hold one server's NICs")
        return width, self._one_to_one(width)

    def _check_clos(self) -> None:
        sized = self.resolved()
        stripes, spines = sized.stripes or 1, sized.spines or 0
        if self.radix:
            for key in ("stripes", "spines"):
                if getattr(self, key) not in (None, getattr(sized, key)):
                    message = f"radix {self.radix} makes it {getattr(sized, key)}; leave one out"
                    raise KeyProblem((key,), message)
        elif self.server_count % (self.stripes or 1):
            fits = [
                str(n)
                for n in range(1, min(self.server_count, 4096) + 1)
                if self.server_count % n == 0
            ]
            raise KeyProblem(
                ("stripes",),
                f"{self.server_count} servers do not divide into {self.stripes} equal stripes; "
                f"these do: {', '.join(fits[:12])}",
            )
        if stripes > 1 and not spines:
            raise KeyProblem(("spines",), f"{stripes} stripes need a spine to join them")
        if self.storage_nodes and not self.storage_rail and not spines:
            raise KeyProblem(("storage_nodes",), "need spines to hang on, or `storage_rail: true`")

    def _check_grid(self) -> None:
        if 2 * self.grid.nodes > (self.radix or 2 * self.grid.nodes):
            message = (
                f"each node takes 2 ports, so {self.grid.nodes} a side need {2 * self.grid.nodes}"
            )
            raise KeyProblem(("radix",), message)
        if obstacle := self.grid.obstacle(self.chosen_shape):
            raise KeyProblem(("nodes",), obstacle)


@lru_cache(maxsize=4)
@uncollected()
def _build(section: FabricSection) -> Fabric:
    """`section` is resolved."""
    assert section.nvlink_rate
    if section.kind == RAILX:
        return railx(section.grid, section.nic_rate, section.nvlink_rate)
    assert section.uplink_rate
    if section.kind != CUSTOM:
        width, spines = section.sizing
        geometry = Geometry(
            servers=section.server_count,
            gpus_per_server=section.gpus_per_server,
            stripe_servers=width,
            spines=spines,
            nic_rate_bps=section.nic_rate,
            uplink_rate_bps=section.uplink_rate,
            nvlink_rate_bps=section.nvlink_rate,
            storage=Storage(section.storage_nodes, section.storage_rail),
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
        servers=section.server_count,
        gpus_per_server=section.gpus_per_server,
        switches=section.switches,
        cables=cables,
        nvlink_rate_bps=section.nvlink_rate,
    )
