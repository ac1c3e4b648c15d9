"""Scenarios as regression tests."""
