"""Routing policies, and the controller that installs their rules in switches."""
