"""Production spans: queued on the request path; filtered, redacted and sent from a thread.

The standard encoder is used. The standard batch processor and exporter are not: they bound spans but not bytes,
ignore a flush's deadline, count a redirect as delivery, and add the headers meant for the user's own collector.
"""

from hajer.tracing.export.exporter import Exporter

__all__ = ["Exporter"]
