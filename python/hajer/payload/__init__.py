"""The typed model of payload version 1, and how it is written and read."""
