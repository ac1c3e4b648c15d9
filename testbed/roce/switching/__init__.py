"""Switches: a shared buffer, queues, PFC, ECN and credits."""
