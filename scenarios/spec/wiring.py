"""Check the switches and links of a custom fabric."""

import re
from collections import Counter
from collections.abc import Sequence

from scenarios.spec.fields import KeyProblem, suggest
from testbed.fabric.graph import gpu_name

# A switch's name begins those of its interfaces, which Linux ends at 15 characters.
SWITCH_NAME = re.compile(r"(?!s\d+g\d+$|nvsw|(lo|all|default|none|trial)$)[a-z][a-z0-9_]{0,9}")


def check_wiring(
    switches: Sequence[str], links: Sequence[tuple[str, str]], servers: int, gpus_per_server: int
) -> None:
    for index, name in enumerate(switches):
        if not SWITCH_NAME.fullmatch(name):
            message = (
                "a name has up to 10 letters, digits and _, and is not a GPU's, an NVSwitch's "
                "or one that Linux keeps"
            )
            raise KeyProblem(("switches", index), message)
        if name in switches[:index]:
            raise KeyProblem(("switches", index), f"{name} is listed twice")
    gpus, seen = (
        dict.fromkeys(gpu_name(s, g) for s in range(servers) for g in range(gpus_per_server)),
        set(),
    )
    nodes = dict.fromkeys(switches) | gpus
    for index, entry in enumerate(links):
        ends = frozenset(entry)
        for end in entry:
            if end not in nodes:
                message = f"there is no switch or GPU {end!r}; {suggest(end, nodes)}"
                raise KeyProblem(("links", index), message)
        if len(ends) < 2 or ends <= gpus.keys():
            raise KeyProblem(("links", index), "a link joins a switch to another node")
        if ends in seen:
            raise KeyProblem(("links", index), "is listed twice; give one link the summed rate")
        seen.add(ends)
    cabled = Counter(end for entry in links for end in entry)
    for gpu in gpus:
        if cabled[gpu] != 1:
            raise KeyProblem(
                ("links",),
                f"{gpu} has {cabled[gpu]} links, but each of the {servers} x "
                f"{gpus_per_server} GPUs has exactly one NIC",
            )
