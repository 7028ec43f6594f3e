"""The managed promptfoo: the only Python that knows its shapes."""
