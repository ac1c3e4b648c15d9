from pathlib import Path


def test_traffic_goes_round_a_dead_uplink(live_fabric):
    fabric = live_fabric(Path(__file__).with_name("spines.yaml"))
    fabric.set_link("leaf0", "spine0", up=False)
    assert fabric.paths("s0g0", "s2g0") == [["s0g0", "leaf0", "spine1", "leaf2", "s2g0"]]
    ping = fabric.exec("s0g0", ["ping", "-c", "1", "-s", "1000", fabric.address("s2g0")])
    assert ping.returncode == 0
    assert fabric.link_bytes()["leaf0", "spine1"] > 1000
