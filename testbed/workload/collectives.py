"""The collectives, each with its algorithms. The first algorithm is the default."""

from collections.abc import Callable

from testbed.workload import direct, railx, ring, tree
from testbed.workload.group import Group
from testbed.workload.schedule import Collective

COLLECTIVES: dict[str, dict[str, Callable[[Group], Collective]]] = {
    "all-reduce": {
        "ring": ring.ring_all_reduce,
        "hierarchical": railx.hierarchical_all_reduce,
        "tree": tree.tree_all_reduce,
    },
    "all-gather": {"ring": ring.all_gather},
    "reduce-scatter": {"ring": ring.reduce_scatter},
    "broadcast": {"ring": ring.broadcast},
    "all-to-all": {"direct": direct.all_to_all, "hierarchical": direct.hierarchical_all_to_all},
    "permutation": {"direct": direct.permutation},
    "incast": {"direct": direct.incast},
}
