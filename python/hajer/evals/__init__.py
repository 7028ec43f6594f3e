"""Connects the spans an application emits to the promptfoo test that called it."""

from hajer.evals.binding import bind, provider

__all__ = ["bind", "provider"]
