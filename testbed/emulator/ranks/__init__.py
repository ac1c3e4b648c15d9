"""The rank agents: one process that holds every rank's tensor and sockets."""
