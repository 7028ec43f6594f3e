"""Which tools a test's trace could have shown. Only those may be forbidden."""

from collections.abc import Iterable, Sequence

from hajer.conventions import ANSWER, DECLARATION
from hajer.protocol import KnownTool, Sight, TracedTool
from hajer.receiver.state import has_silent_service
from hajer.receiver.trace import Trace
from hajer.spans.echoes import names_of
from hajer.spans.model import ReceivedSpan
from hajer.spans.requests import tool_requests
from hajer.spans.usage import is_model_call

_SILENT = "the trace's context went to a service that sent no span back; have that service export to the receiver"
_ASKED = "the model asked for it and no span shows that call; declare it with @hajer.tool, as a decorator"
_ELSEWHERE = (
    "the test called another process and its trace has no model or tool call, so the agent may have run there;"
    " have that process export to the receiver, or list the tool under `tools:` in hajer.yaml"
)


def sight_of(trace: Trace, spans: Sequence[ReceivedSpan], traced: Iterable[TracedTool], listed: Sequence[str]) -> Sight:
    """`traced` are the tools of the processes that served the test, and `listed` those of the manifest."""
    ran = {names[0]: names for span in spans if span.tool and (names := names_of(span))}
    seen = {name for names in ran.values() for name in names}
    # A provider may import an agent's module and yet have another process run it.
    may_be_elsewhere = (
        not ran and any(report.reached_out for report in trace.reports) and not any(map(is_model_call, spans))
    )
    tools: list[KnownTool] = []
    answers = set()
    for tool in traced:
        if tool["layer"] == ANSWER:
            answers.add(tool["name"])
        elif not (may_be_elsewhere and tool["layer"] != DECLARATION and "id" not in tool):
            tools.append({"tool": tool, "doubt": None})
        elif tool["name"] not in listed:
            tools.append({"tool": tool, "doubt": _ELSEWHERE})
    known = {name for each in tools for name in (each["tool"]["name"], *each["tool"]["aliases"])}
    others = {name: [name] for name in trace.service_tools} | ran
    tools += [{"tool": _named(*names), "doubt": None} for names in others.values() if not known.issuperset(names)]
    known |= seen | trace.service_tools
    requests = [request for request in tool_requests(spans) if request.name not in known | answers]
    for name in (name for name in listed if name not in known):
        asked = [request for request in requests if request.name == name]
        doubt = _SILENT if has_silent_service(trace) else _ASKED if asked else None
        may_be_an_answer = doubt == _ASKED and not any(request.has_result for request in asked)
        tools.append({"tool": _named(name), "doubt": doubt, "mayBeAnAnswer": may_be_an_answer})
    return {"tools": tools, "unseen": sorted({request.name for request in requests}.difference(listed))}


def _named(name: str, *aliases: str) -> TracedTool:
    return {"name": name, "aliases": list(aliases), "layer": "", "parameters": None, "defaults": {}}
