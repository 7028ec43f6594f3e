"""One catalog of sensitive values, for payloads and production spans alike."""

from hajer.redaction.redactor import Redactor, redactor_for

__all__ = ["Redactor", "redactor_for"]
