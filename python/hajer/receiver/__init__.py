"""The loopback OTLP server, and whether a trace may be graded."""
