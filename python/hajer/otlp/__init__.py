"""OTLP request bodies to spans."""
