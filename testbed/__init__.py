"""Fabrics, workloads, and the two engines that run one on the other."""
