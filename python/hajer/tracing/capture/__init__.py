"""Tracing under `hajer eval`: every span reaches the right test, or the test is told that some did not."""
