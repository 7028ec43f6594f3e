"""Calls to the platform."""
