"""Refuse a variant whose keys are each valid but make no sense together."""

import ast
from pathlib import Path

from controllers.policies import CREDITED, POLICIES, STATEFUL
from controllers.policies.situation import Situation
from scenarios.spec import tenancy
from scenarios.spec.fabric import RAILX
from scenarios.spec.fields import KeyProblem, inside
from scenarios.spec.flows import FLOWS
from scenarios.spec.scenario import Variant
from scenarios.spec.training import TRAINING, TrainingKeys
from scenarios.spec.workload import MOST_SIZES
from testbed.emulator.datapath import NFTABLES
from testbed.fabric.graph import Fabric

MOST_FLOWS = 2_000_000


def check(variant: Variant) -> None:
    """Raise KeyProblem. Sizes are checked before anything of that size is built."""
    with inside("fabric"):
        variant.fabric.check()
        variant.fabric.check_size()
    with inside("workload"):
        variant.workload.check()
    if variant.workload.checkpoint and not variant.fabric.storage_nodes:
        raise KeyProblem(("workload", "checkpoint"), "needs fabric.storage_nodes to write to")
    _check_optics(variant)
    if variant.routing not in POLICIES:
        _check_policy_file(Path(variant.routing))
    if variant.routing in STATEFUL and variant.emulation.datapath not in ("auto", NFTABLES):
        message = f"Open vSwitch cannot do {variant.routing} routing; use auto or {NFTABLES}"
        raise KeyProblem(("emulation", "datapath"), message)
    if len(variant.workload.sizes) > MOST_SIZES:
        raise KeyProblem(("workload", "sizes"), f"has more than {MOST_SIZES} sizes")
    fabric = variant.fabric.build()
    for index, failure in enumerate(variant.failures):
        with inside("failures", index):
            failure.links_in(fabric)
    tenants = tenancy.tenants(variant, fabric, variant.seed)
    for tenant in tenants:
        with inside(*tenant.path):
            _check_size(tenant, fabric, sprayed=POLICIES.get(variant.routing) is POLICIES["spray"])
    if variant.workload.steps or variant.workload.kind == FLOWS:
        job = tenancy.schedule(variant, fabric, variant.seed, 0).jobs[0]
        if not job.collectives:
            raise KeyProblem(("workload", "steps"), "none of them sends anything at these degrees")
    if variant.fabric.kind in ("rail-only", "custom") or variant.fabric.spines == 0:
        _check_reachable(variant, fabric, tenants)


def _check_optics(variant: Variant) -> None:
    if variant.fabric.kind == RAILX and variant.routing in CREDITED:
        raise KeyProblem(("routing",), "a railx fabric has no packet switches to schedule it")
    if any(failure.node is not None for failure in variant.failures):
        workload = variant.workload
        fixed = {
            ("neighbours",): variant.neighbours,
            ("workload", "sizes"): workload.sizes,
            ("workload", "flows"): workload.flows,
            ("workload", "groups"): not isinstance(workload.groups, str),
        }
        for key in (key for key, given in fixed.items() if given):
            raise KeyProblem(key, "does not go with a node's failure, which changes the ranks")
    for index, change in enumerate(variant.reconfigure):
        if variant.fabric.kind != RAILX:
            raise KeyProblem(("reconfigure",), "only a railx fabric has optical switches")
        if obstacle := variant.fabric.grid.obstacle(change.shape):
            raise KeyProblem(("reconfigure", index, "shape"), obstacle)


def _check_policy_file(file: Path) -> None:
    """Only parse it: validating a scenario must not run anybody's code."""
    try:
        ast.parse(file.read_bytes())
    except OSError as error:
        raise KeyProblem(("routing",), f"{file}: {error.strerror}") from None
    except SyntaxError as error:
        raise KeyProblem(("routing",), f"{file}:{error.lineno}: {error.msg}") from None


def _check_size(tenant: tenancy.Tenant, fabric: Fabric, *, sprayed: bool) -> None:
    """An upper estimate, in which each path of a sprayed flow counts."""
    section, n = tenant.section, len(tenant.groups[0])
    paths = max(len(fabric.links_from(leaf, "uplink")) for leaf in fabric.subnets) if sprayed else 1
    per_rank = {
        "ring": fabric.gpus_per_server + paths,
        "tree": 4 * (fabric.gpus_per_server + paths),
        "hierarchical": 2 + paths,
        "direct": 1 + paths,
    }[section.chosen_algorithm]
    if section.kind == "all-to-all":
        per_rank = n * (1 + paths)
    elif isinstance(section, TrainingKeys) and section.kind == TRAINING:
        degrees = section.degrees(n, fabric.gpus_per_server)
        rings = max(1, fabric.gpus_per_server // degrees.tensor)
        peers = degrees.expert + (degrees.expert > 1) + 2 * (degrees.pipeline > 1)
        per_rank = 1 + 2 * rings + (1 + paths) * peers
    elif fabric.grid:
        per_rank += 12 * fabric.grid.ports
    if (flows := len(tenant.groups) * n * per_rank * section.qps) > MOST_FLOWS:
        raise KeyProblem((), f"makes about {flows:,} flows; the limit is {MOST_FLOWS:,}")


def _check_reachable(variant: Variant, fabric: Fabric, tenants: list[tenancy.Tenant]) -> None:
    hops = Situation(fabric=fabric, seed=variant.seed).next_hops
    by_name = {tenant.name: tenant for tenant in tenants}
    for flow in tenancy.schedule(variant, fabric, variant.seed, variant.workload.size).flows:
        start, goal = fabric.leaf_of[flow.src], fabric.leaf_of[flow.dst]
        if fabric.same_server(flow.src, flow.dst) or start == goal or goal in hops[start]:
            continue
        tenant = by_name.get(flow.tenant)
        problem = (
            f"{flow.src} must send to {flow.dst}, and this {variant.fabric.kind} fabric has no "
            "path between them"
        )
        if tenant and not tenant.section.pxn:
            advice = "; with pxn: true, data changes rail over NVLink first"
            raise KeyProblem((*tenant.path, "pxn"), problem + advice)
        raise KeyProblem(tenant.path if tenant else ("neighbours",), problem)
