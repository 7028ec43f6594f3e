"""The one span model: OTLP in, tool calls and model calls out."""
