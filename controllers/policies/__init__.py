"""The routing policies, by the name that `routing` gives them."""

from testbed.registry import Registry
from testbed.routing import Policy

POLICIES = Registry[Policy](
    "controllers.policies",
    {
        "ecmp": "ecmp:ECMP",
        "rail": "rail:RAIL",
        "planned": "planned:PLANNED",
        "spray": "spray:SPRAY",
        "scheduled": "spray:SCHEDULED",
        "adaptive": "spray:ADAPTIVE",
        "flowlet": "flowlet:FLOWLET",
        "minimal": "dragonfly:MINIMAL",
        "valiant": "dragonfly:VALIANT",
    },
)
