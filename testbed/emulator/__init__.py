"""The engine that moves real packets: Mininet hosts, Open vSwitch, shaped links, rank agents."""
