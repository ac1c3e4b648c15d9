"""Build a Fabric out of Mininet hosts, veth links, Open vSwitch bridges and kernel bridges."""

import shlex
from collections.abc import Iterator

from mininet.link import Link as MininetLink
from mininet.net import Mininet
from mininet.node import OVSSwitch

from testbed.emulator import wire
from testbed.emulator.commands import batch, run
from testbed.emulator.ovs import KERNEL, USERSPACE
from testbed.emulator.sandbox import disable_ipv6, network_of
from testbed.fabric.graph import Fabric, Gpu, Link


class _Veth(MininetLink):
    """A link whose veth pair exists already. Mininet would start three programs for each."""

    @classmethod
    def makeIntfPair(cls, *args: object, **kwargs: object) -> None:
        pass


class _Switch(OVSSwitch):
    def intfOpts(self, intf: object) -> str:
        # Open vSwitch deletes a port's shaper unless its QoS type tells it to keep out.
        qos = f" -- --id=@{intf} create QoS type=linux-noop -- set Port {intf} qos=@{intf}"
        return f"{super().intfOpts(intf)} mtu_request={wire.NIC_MTU}{qos}"


def build(fabric: Fabric, datapath: str) -> dict[str, int]:
    """Wire the fabric up, unshaped and with empty switches. Return a process in each GPU."""
    Mininet.inited = True  # skips fixLimits(), which raises the host's sysctls for good
    net = Mininet(controller=None, switch=_Switch, link=_Veth, build=False)
    pids = {name: net.addHost(name, ip=None).pid for name in fabric.gpus}
    for name in fabric.switches:
        net.addSwitch(
            name,
            dpid=f"{datapath_id(fabric, name):x}",
            datapath={KERNEL: "kernel", USERSPACE: "user"}[datapath],
            protocols="OpenFlow15",
            batch=True,
        )
    for pid in pids.values():
        with network_of(pid):
            disable_ipv6()
    batch("ip", _cabling(fabric, pids))
    for name, gpu in fabric.gpus.items():
        with network_of(pids[name]):
            batch("ip", _addressing(fabric, gpu))
            # Userspace Open vSwitch would forward a frame whose checksum was left to the NIC.
            run(["ethtool", "--offload", "nic", "tx", "off"])
    for index in range(0, len(fabric.links), 2):
        there, back = fabric.links[index : index + 2]
        if there.kind != "nvlink":
            names = wire.interface(fabric, there), wire.interface(fabric, back)
            net.addLink(
                *(there.src, there.dst, there.src_port, there.dst_port),
                **{"intfName1": names[0], "intfName2": names[1], "addr1": None, "addr2": None},
                up=None,
            )
    for switch in net.switches:
        switch.start([])
    _Switch.batchStartup(net.switches, run=lambda command, **_: run(shlex.split(command)))
    return pids


def datapath_id(fabric: Fabric, switch: str) -> int:
    """Mininet's default is the number in the name, which leaf1 and spine1 share."""
    return fabric.switches.index(switch) + 1


def _cabling(fabric: Fabric, pids: dict[str, int]) -> Iterator[str]:
    def end(link: Link) -> str:
        # One frame at a time: a shaper would pass a many-frame GSO packet in one go.
        text = f"name {wire.interface(fabric, link)} mtu {wire.mtu(fabric, link)} gso_max_segs 1"
        if gpu := fabric.gpus.get(link.src):
            mac = wire.NIC_MAC if link.kind == "nic" else wire.nvlink_mac(gpu)
            text += f" address {mac} netns {pids[link.src]}"
        return text

    for there, back in zip(fabric.links[::2], fabric.links[1::2], strict=True):
        yield f"link add {end(back)} type veth peer {end(there)}"
    # NVLink carries several times the bytes of the NICs and needs no rules, so an NVSwitch is a
    # kernel bridge and costs Open vSwitch nothing.
    for nvswitch in dict.fromkeys(link.dst for link in fabric.links[::2] if link.kind == "nvlink"):
        yield f"link add name {nvswitch} up type bridge mcast_snooping 0"
    for link in fabric.links:
        if link.src not in fabric.gpus:
            master = f"master {link.src}" if link.kind == "nvlink" else ""
            yield f"link set dev {wire.interface(fabric, link)} {master} up"


def _addressing(fabric: Fabric, gpu: Gpu) -> Iterator[str]:
    yield "link set dev lo up"
    yield "link set dev nic up"
    yield f"address add {wire.nic_address(gpu)}/32 dev nic"
    yield f"neighbour add {wire.GATEWAY} lladdr {wire.NIC_MAC} dev nic"
    if fabric.gpus_per_server > 1:
        yield "link set dev nvlink up"
        yield f"address add {wire.nvlink_address(gpu)}/24 dev nvlink noprefixroute"
    for peer in fabric.gpus.values():
        if peer.server == gpu.server and peer != gpu:
            address, mac = wire.nvlink_address(peer), wire.nvlink_mac(peer)
            yield f"neighbour add {address} lladdr {mac} dev nvlink"
