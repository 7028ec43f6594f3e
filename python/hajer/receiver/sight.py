"""Which tools a test's trace could have shown. Only those may be forbidden."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hajer.conventions import ANSWER, DECLARATION
from hajer.protocol import KnownTool, Sight, TracedTool
from hajer.receiver.state import has_silent_service
from hajer.receiver.trace import Trace
from hajer.spans.echoes import names_of
from hajer.spans.model import ReceivedSpan
from hajer.spans.requests import requested_tools
from hajer.spans.usage import is_model_call

_SILENT = "the trace's context went to a service that sent no span back; have that service export to the receiver"
_ELSEWHERE = (
    "the test called another process and its trace has no model or tool call, so the agent may have run there;"
    " have that process export to the receiver, or list the tool under `tools:` in hajer.yaml"
)


class Listed(NamedTuple):
    """The manifest's names."""

    tools: Sequence[str] = ()
    answers: Sequence[str] = ()


def sight_of(trace: Trace, spans: Sequence[ReceivedSpan], traced: Iterable[TracedTool], listed: Listed) -> Sight:
    """`traced` are the tools of the processes that reported on the test."""
    ran = {names[0]: names for span in spans if span.tool and (names := names_of(span))}
    # A provider may import an agent's module and yet have another process run it.
    reached_out = any(report.reached_out for report in trace.reports)
    may_be_elsewhere = reached_out and not ran and not any(map(is_model_call, spans))
    tools: list[KnownTool] = []
    answers = set(listed.answers)
    engines = map(_named, trace.end["tools"] if trace.end else ())
    for tool in (*traced, *trace.service_tools.values(), *engines):
        is_sure = not may_be_elsewhere or tool["layer"] == DECLARATION or "id" in tool
        if tool["layer"] == ANSWER:
            answers.add(tool["name"])
        elif is_sure or tool["name"] not in listed.tools:
            tools.append({"tool": tool, "doubt": None if is_sure else _ELSEWHERE})
    known = {name for each in tools for name in (each["tool"]["name"], *each["tool"]["aliases"])}
    tools += [{"tool": _named(*names), "doubt": None} for names in ran.values() if known.isdisjoint(names)]
    known.update(*ran.values())
    if others := [name for name in listed.tools if name not in known]:
        doubt = _SILENT if has_silent_service(trace) else None
        tools += [{"tool": _named(name), "doubt": doubt} for name in others]
    return {"tools": tools, "unseen": sorted(requested_tools(spans) - known - answers)}


def _named(name: str, *aliases: str) -> TracedTool:
    return {"name": name, "aliases": list(aliases), "layer": "", "parameters": None, "defaults": {}}
