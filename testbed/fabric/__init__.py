"""Cabling, addressing and forwarding rules, as frozen data."""
