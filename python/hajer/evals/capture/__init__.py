"""Tracing under `hajer eval`: every span reaches the test that owns it, or the test is told that some did not."""
