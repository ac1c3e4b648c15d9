"""Placements and collectives: who sends what to whom."""
