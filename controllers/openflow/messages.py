"""Translate one switch's Rules into OpenFlow 1.5 messages."""

import struct
from collections.abc import Iterator, Sequence
from ipaddress import IPv4Address, IPv4Network
from typing import Any

from os_ken.ofproto import ofproto_v1_5 as ofp
from os_ken.ofproto import ofproto_v1_5_parser as parser

from testbed.fabric.rules import FirstLive, Flowlet, Hash, Output, Rule, Spray, preferring

IPV4, TCP = 0x0800, 6
BUNDLE = 1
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


def replace_table(switch: Any, rules: Sequence[Rule], tags: int) -> Iterator[Any]:
    """The messages that leave a switch holding these rules and nothing else.

    They form a bundle, so that traffic sees the old table or the new one, never an empty one.
    """
    flags = ofp.OFPBF_ATOMIC | ofp.OFPBF_ORDERED
    yield parser.OFPBundleCtrlMsg(switch, BUNDLE, ofp.OFPBCT_OPEN_REQUEST, flags, [])
    for change in _changes(switch, rules, tags):
        yield parser.OFPBundleAddMsg(switch, BUNDLE, flags, change, [])
    yield parser.OFPBundleCtrlMsg(switch, BUNDLE, ofp.OFPBCT_COMMIT_REQUEST, flags, [])


def _changes(switch: Any, rules: Sequence[Rule], tags: int) -> Iterator[Any]:
    yield parser.OFPFlowMod(
        switch,
        table_id=ofp.OFPTT_ALL,
        command=ofp.OFPFC_DELETE,
        out_port=ofp.OFPP_ANY,
        out_group=ofp.OFPG_ANY,
    )
    yield parser.OFPGroupMod(switch, ofp.OFPGC_DELETE, group_id=ofp.OFPG_ALL)
    groups: dict[Hash | FirstLive, int] = {}
    entries = (entry for rule in rules for entry in _entries(rule, tags))
    for place, (fields, actions, choice) in enumerate(entries):
        if isinstance(choice, Output):
            actions.append(parser.OFPActionOutput(choice.port))
        else:
            if choice not in groups:
                groups[choice] = len(groups) + 1
                yield _group(switch, groups[choice], choice)
            actions.append(parser.OFPActionGroup(groups[choice]))
        yield parser.OFPFlowMod(
            switch,
            priority=TOP_PRIORITY - place,
            match=parser.OFPMatch(**fields),
            instructions=[parser.OFPInstructionActions(ofp.OFPIT_APPLY_ACTIONS, actions)],
        )


def _entries(
    rule: Rule, tags: int
) -> Iterator[tuple[dict[str, object], list[Any], Output | Hash | FirstLive]]:
    """A rule's flow entries: what to match, what to rewrite, and how to choose the port."""
    block = IPv4Network(str(rule.dst))
    masked = (str(block.network_address), str(block.netmask))
    fields: dict[str, object] = {"eth_type": IPV4, "ipv4_dst": masked}
    if rule.in_port is not None:
        fields["in_port"] = rule.in_port
    if rule.source is not None:
        address, port = rule.source
        fields |= {"ipv4_src": str(IPv4Address(address)), "ip_proto": TCP, "tcp_src": port}
    assert not isinstance(rule.action, Flowlet)
    if not isinstance(rule.action, Spray):
        yield fields, [], rule.action
        return
    # Senders stamp a rotating tag. A switch picks its port by the tag's lowest digit, and moves
    # that digit to the top, so that a switch further on chooses independently.
    ports = rule.action.ports
    for tag in range(1, tags):
        rest, digit = divmod(tag, len(ports))
        turned = tag if tags % len(ports) else digit * (tags // len(ports)) + rest
        rewrite = [parser.OFPActionSetField(ip_dscp=turned)] if turned != tag else []
        yield fields | {"ip_dscp": tag}, rewrite, preferring(ports, digit)
    yield fields, [], preferring(ports, 0)


def _group(switch: Any, group_id: int, choice: Hash | FirstLive) -> Any:
    """Each bucket watches its port, so the switch fails over without the controller."""
    hashed = isinstance(choice, Hash)
    weight = [parser.OFPGroupBucketPropWeight(ofp.OFPGBPT_WEIGHT, weight=1)] if hashed else []
    buckets = [
        parser.OFPBucket(
            bucket_id=port,
            actions=[parser.OFPActionOutput(port)],
            properties=[
                *weight,
                parser.OFPGroupBucketPropWatch(ofp.OFPGBPT_WATCH_PORT, watch=port),
            ],
        )
        for port in choice.ports
    ]
    return parser.OFPGroupMod(
        switch,
        ofp.OFPGC_ADD,
        ofp.OFPGT_SELECT if hashed else ofp.OFPGT_FF,
        group_id,
        buckets=buckets,
        properties=[SeededHash(choice.seed)] if isinstance(choice, Hash) else [],
    )
