"""The datapath of `transport: roce`: one process of switches and one of NICs, joined by veths."""
