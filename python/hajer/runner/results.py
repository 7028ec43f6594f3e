"""A run's results, joined to their traces as the rows come in."""

import time
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from hajer.engine.convert import hide_attributes, marks_of, to_result
from hajer.payload.digest import TraceDigest
from hajer.payload.findings import make_unknown
from hajer.payload.marks import Marks
from hajer.payload.model import Result
from hajer.project.details import ResultDetails
from hajer.project.locate import locate_tests
from hajer.protocol import Plan, PlannedTest, Replays, Row
from hajer.receiver.store import TraceStore
from hajer.receiver.trace import Phase, Trace
from hajer.redaction import Redactor
from hajer.settings import Settings
from hajer.spans.echoes import fold_echoes
from hajer.spans.model import ReceivedSpan
from hajer.spans.prices import load_prices_meanwhile
from hajer.text import counted

if TYPE_CHECKING:
    from hajer.recordings.store import Recordings

_ATTRIBUTE_CHARS = 2048
_SETTLE_SECONDS = 0.25


class _Entry(NamedTuple):
    result: Result
    test: PlannedTest
    prompt: str | None
    vars: Any
    trace: Trace | None
    digest: TraceDigest


class Results:
    def __init__(
        self, plan: Plan, traces: TraceStore, settings: Settings, redactor: Redactor, recordings: "Recordings | None"
    ) -> None:
        self._plan, self._traces, self._settings = plan, traces, settings
        self._redactor, self._recordings = redactor, recordings
        self.replayed: list[Result] = []
        self.marked: list[tuple[Result, Marks]] = []
        self._tests = {test["position"]: test for test in plan["tests"]}
        self._hidden = [text for pattern in plan["hiddenAttributes"] if (text := str(pattern).strip().lower())]
        self._entries: list[_Entry] = []
        self.expected = sum(test["rows"] for test in plan["tests"])
        self.not_passed = self.revoked = 0
        # The traces that an assertion surely read.
        self.asserted: set[Trace] = set()

    def __len__(self) -> int:
        return len(self._entries)

    def visible(self, spans: list[ReceivedSpan]) -> list[ReceivedSpan]:
        return fold_echoes([hide_attributes(span, self._hidden) for span in spans] if self._hidden else spans)

    def add(self, row: Row, trace: Trace | None) -> Result:
        redactor, test = self._redactor.knowing(row["vars"]), self._tests[row["position"]]
        result = to_result(row, test, self._plan["evalId"], redactor, self._settings.eval_output_max_chars)
        self.marked.append((result, marks_of(row, result, redactor, self._settings.eval_output_max_chars)))
        digest = TraceDigest(redactor, self._settings.eval_spans_max, _ATTRIBUTE_CHARS)
        if trace:
            digest.add(self.visible(self._traces.take(trace)))
        if digest.usage and not result["cost"] and not self._replays(result)["isReplayed"]:
            load_prices_meanwhile()
        prompt = redactor.serialized(row["prompt"], 200) if row["prompt"] else None
        self._entries.append(_Entry(result, test, prompt, redactor.value(row["vars"], 2048), trace, digest))
        self.not_passed += result["outcome"] != "passed"
        return result

    def wait_for_last_spans(self) -> None:
        """A test with no trace assertion was not held back for its open trace, but its result should show it."""
        traces = [(entry.trace, entry.test["hajer"]) for entry in self._entries if entry.trace]
        traced = any(trace.remote for trace, _ in traces)
        ends = [
            trace.active_at
            for trace, correlated in traces
            if trace.state.phase is Phase.OPEN and not trace.is_settled and (traced or trace.reports or correlated)
        ]
        time.sleep(max(0, max(ends, default=0) + _SETTLE_SECONDS - time.monotonic()))

    def finish(self) -> list[Result]:
        self._entries.sort(key=lambda entry: (entry.result["testIdx"], entry.result["promptIdx"]))
        for result, test, _, _, trace, digest in self._entries:
            if trace and (spans := self._traces.take(trace, at_last=True)):
                digest.add(self.visible(spans))
            result["spans"], result["spanSummary"] = digest.spans(), digest.summary()
            result["tokenUsage"] = result["tokenUsage"] or digest.usage
            replays = self._replays(result)
            if replays["isReplayed"]:
                result["latencyMs"] = result["cost"] = None
                self.replayed.append(result)
            elif result["cost"] is None:
                result["cost"] = digest.cost()
            if trace and trace.state.phase is Phase.OVERTAKEN and test["hajer"]:
                make_unknown(result, error := self._redactor.text(trace.problem or "", _ATTRIBUTE_CHARS))
                if result["outcome"] == "passed":
                    result["outcome"], result["score"], result["error"] = "failed", 0, error
                    self.revoked += 1
            if replays["miss"]:
                make_unknown(result, "a model call was not recorded")
                self.revoked += result["outcome"] == "passed"
                result["outcome"], result["score"] = "errored", 0
                result["error"] = self._redactor.text(replays["miss"], _ATTRIBUTE_CHARS)
        return [entry.result for entry in self._entries]

    def _replays(self, result: Result) -> Replays:
        row = f"{result['testIdx']}-{result['promptIdx']}"
        return self._recordings.replays(row) if self._recordings else {"isReplayed": False, "miss": None}

    def warnings(self) -> list[str]:
        """What the traces showed, once for each cause. Asked after `finish`."""
        causes: defaultdict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        for result, test, _, _, trace, digest in self._entries:
            id, summary = result["testCaseId"], digest.summary()
            if test["id"] and "[redacted:" in self._redactor.text(id, len(id) + 64):
                advice = "its testCaseId looks sensitive, and ids are never redacted; give it another"
                causes["W_SENSITIVE_ID", advice][id] = None
            if trace and result["outcome"] == "passed":
                if trace.state.phase is Phase.INCOMPLETE and trace in self.asserted:
                    advice = "if that process runs tools, have it export to the receiver"
                    causes["W_TRACE_INCOMPLETE", f"{trace.state.cause}; {advice}"][id] = None
                if trace.late_spans:
                    advice = (
                        "spans arrived after grading, so the verdict did not see them; have their service export sooner"
                    )
                    causes["W_LATE_SPANS", advice][id] = None
            if trace in self.asserted and trace and not test["hajer"] and (trace.problem or trace.contested):
                advice = (
                    "graded as promptfoo would, on a trace that may lack the application's spans;"
                    " add metadata.hajer to have such a test refused"
                )
                causes["W_TRACE_BROKEN", advice][id] = None
            if (
                not test["hajer"]
                or not trace
                or result["outcome"] == "errored"
                or "[E_TRACE" in (result["error"] or "")
            ):
                continue
            for kind, declared, ran in (
                ("workflow", [result["workflowId"]], summary["workflowIds"]),
                ("component", result["componentIds"], summary["componentIds"]),
            ):
                for name in (name for name in declared if name not in ran):
                    advice = f"the {kind} {name} is declared but never ran; check the id given to hajer.{kind}"
                    causes[f"W_{kind.upper()}_NEVER_RAN", advice][id] = None
        return [f"[{code}] {name_tests(list(ids))}: {advice}" for (code, advice), ids in causes.items()]

    def details(self, files: list[Path]) -> list[ResultDetails]:
        """`files` are the suite's configs, then the files its tests came from."""
        places = locate_tests(files)
        found: dict[int, tuple[Path | None, int | None]] = {}
        for position, test in self._tests.items():
            # Tests that share an id or a description take its places in turn.
            own = (
                places.get(("testCaseId", test["id"] or ""))
                or places.get(("description", test["description"] or ""))
                or []
            )
            found[position] = own.pop(0) if own[1:] else next(iter(own), (next(iter(files), None), None))
        return [
            {"key": test["key"], "file": str(file) if file else None, "line": line, "prompt": prompt, "vars": variables}
            for _, test, prompt, variables, _, _ in self._entries
            for file, line in [found[test["position"]]]
        ]


def name_tests(ids: list[str]) -> str:
    named = ", ".join(f'"{id}"' for id in ids[:3])
    if len(ids) == 1:
        return f"test {named}"
    return f"{counted(len(ids), 'test')} ({named}{', …' if len(ids) > 3 else ''})"
