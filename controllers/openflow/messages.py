"""Translate one switch's Rules into OpenFlow 1.5 messages."""

import struct
from collections.abc import Iterator, Sequence
from ipaddress import IPv4Network
from typing import Any

from os_ken.ofproto import ofproto_v1_5 as ofp
from os_ken.ofproto import ofproto_v1_5_parser as parser

from testbed.fabric.rules import Hash, Output, Rule

IPV4 = 0x0800
TOP_PRIORITY = 0xFFFF

FIVE_TUPLE = (
    (ofp.OXM_OF_IPV4_SRC, 4),
    (ofp.OXM_OF_IPV4_DST, 4),
    (ofp.OXM_OF_IP_PROTO, 1),
    (ofp.OXM_OF_TCP_SRC, 2),
    (ofp.OXM_OF_TCP_DST, 2),
    (ofp.OXM_OF_UDP_SRC, 2),
    (ofp.OXM_OF_UDP_DST, 2),
)
"""Each field's header and its width in bytes."""


class SeededHash:
    """Open vSwitch's `selection_method=hash` group property, for which os-ken has no class.

    The default method, dp_hash, cannot be seeded, and the seed counts only if fields are listed.
    """

    EXPERIMENTER, SUBTYPE = 0x154D, 1
    HEAD = struct.Struct("!HHII4x16sQ")

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def serialize(self) -> bytes:
        masks = b"".join(field.to_bytes(4) + b"\xff" * width for field, width in FIVE_TUPLE)
        length = self.HEAD.size + len(masks)
        head = self.HEAD.pack(
            ofp.OFPGPT_EXPERIMENTER, length, self.EXPERIMENTER, self.SUBTYPE, b"hash", self.seed
        )
        return head + masks + bytes(-length % 8)


def replace_table(switch: Any, rules: Sequence[Rule]) -> Iterator[Any]:
    """The messages that leave a switch holding these rules and nothing else."""
    yield parser.OFPFlowMod(
        switch,
        table_id=ofp.OFPTT_ALL,
        command=ofp.OFPFC_DELETE,
        out_port=ofp.OFPP_ANY,
        out_group=ofp.OFPG_ANY,
    )
    yield parser.OFPGroupMod(switch, ofp.OFPGC_DELETE, group_id=ofp.OFPG_ALL)
    groups: dict[Hash, int] = {}
    for place, rule in enumerate(rules):
        if isinstance(rule.action, Output):
            action = parser.OFPActionOutput(rule.action.port)
        else:
            if rule.action not in groups:
                groups[rule.action] = len(groups) + 1
                yield _hash_group(switch, groups[rule.action], rule.action)
            action = parser.OFPActionGroup(groups[rule.action])
        yield parser.OFPFlowMod(
            switch,
            priority=TOP_PRIORITY - place,
            match=_match(rule),
            instructions=[parser.OFPInstructionActions(ofp.OFPIT_APPLY_ACTIONS, [action])],
        )


def _match(rule: Rule) -> Any:
    block = IPv4Network(str(rule.dst))
    masked = (str(block.network_address), str(block.netmask))
    fields: dict[str, object] = {"eth_type": IPV4, "ipv4_dst": masked}
    if rule.in_port is not None:
        fields["in_port"] = rule.in_port
    return parser.OFPMatch(**fields)


def _hash_group(switch: Any, group_id: int, action: Hash) -> Any:
    buckets = [
        parser.OFPBucket(
            bucket_id=port,
            actions=[parser.OFPActionOutput(port)],
            properties=[parser.OFPGroupBucketPropWeight(ofp.OFPGBPT_WEIGHT, weight=1)],
        )
        for port in action.ports
    ]
    return parser.OFPGroupMod(
        switch,
        ofp.OFPGC_ADD,
        ofp.OFPGT_SELECT,
        group_id,
        buckets=buckets,
        properties=[SeededHash(action.seed)],
    )
