"""NICs: queue pairs that send and receive, and their congestion control."""
