"""The sections of scripts/bench. Each module has `run() -> list[Figure]`."""
