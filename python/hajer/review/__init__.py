"""Answers drawn from payloads."""
