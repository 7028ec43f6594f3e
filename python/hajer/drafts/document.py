"""Drafts as a YAML file, each test under its notes."""

import math
from collections.abc import Sequence

import yaml

from hajer.drafts.tests import Draft
from hajer.text import one_line

_HEADING = """\
# Drafted from production. It holds customers' text: read it before you commit it.
# The suite's prompt or provider must hand each test's vars to the workflow.
"""


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def text(self, text: str) -> yaml.ScalarNode:
        """PyYAML writes YAML 1.1. The engine reads 1.2, which has other line breaks, and numbers such as 1e3."""
        style = '"' if not text.isprintable() else None if text[:1].isalpha() or text == "$json" else "'"
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.text)


def document(drafts: Sequence[Draft]) -> str:
    return "\n".join([_HEADING, *map(_entry, drafts)])


def _entry(draft: Draft) -> str:
    comments = [f"TODO: {note}" for note in draft.notes]
    if draft.result is not None:
        comments.insert(0, f"In production the workflow gave: {draft.result}")
    # YAML refuses some characters even in a comment.
    lines = ("".join(each if each.isprintable() else "?" for each in one_line(comment, 400)) for comment in comments)
    test = yaml.dump([draft.test], Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=math.inf)
    return "".join(f"# {line}\n" for line in lines) + test
