"""The JUnit report: one test case a result, so that its counts are the payload's."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, tostring

from hajer.payload.grading import verdict_of
from hajer.payload.model import Result
from hajer.payload.notes import abort_cause, partial_reason, suite_of
from hajer.payload.replays import Replayed
from hajer.review.compare import compare_runs
from hajer.review.flakiness import group_tests
from hajer.review.phrases import names_of
from hajer.review.problems import Place, place_of, reasons_of
from hajer.review.run import Run
from hajer.review.steps import tools_of
from hajer.text import one_line, plain

# `plain` deals with the other characters that XML forbids.
_NONCHARACTERS = re.compile("[\ufffe\uffff]")


def render_junit(runs: list[Run], baseline: list[Run] | None = None) -> str:
    """With a baseline, a case that is not unchanged has a `change` property."""
    compared = compare_runs(baseline, runs).tests if baseline is not None else []
    changes: dict[int, str] = {
        id(result): test.documented_change
        for test in compared
        if test.head and test.documented_change != "unchanged"
        for result in test.head.results
    }
    root = Element("testsuites", name="hajer")
    root.extend([_suite(run, changes) for run in runs])
    for key in ("tests", "failures", "errors"):
        root.set(key, str(sum(int(suite.attrib[key]) for suite in root)))
    document = _NONCHARACTERS.sub("\ufffd", tostring(root, "unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{document}\n'


def _suite(run: Run, changes: dict[int, str]) -> Element:
    payload = run.payload
    name = one_line(suite_of(payload), 1000) or "hajer"
    time = _seconds(payload["stats"]["durationMs"])
    suite = Element("testsuite", name=name, timestamp=payload["createdAt"][:19], time=time, skipped="0")
    replayed = Replayed(payload)
    _add_properties(
        suite, {"runId": payload["runId"], "partial": partial_reason(payload), "replayed": "true" if replayed else None}
    )
    for row, case_name in _case_names(run):
        result = payload["results"][row]
        case = SubElement(suite, "testcase", name=case_name, classname=name, time=_seconds(result["latencyMs"]))
        case.tail = "\n"
        _add_properties(case, {"change": changes.get(id(result)), "replayed": "true" if result in replayed else None})
        if result["outcome"] != "passed":
            _add_failure(case, result, place_of(run, row))
    if cause := abort_cause(payload):
        # Otherwise a run cut short after a few passes would read as green.
        case = SubElement(suite, "testcase", name="the run finished", classname=name, time="0")
        message = "the run was aborted, so some tests may have no result"
        SubElement(case, "error", type="aborted", message=message).text = plain(cause)
    for key, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
        suite.set(key, str(len(list(suite.iter(tag)))))
    return suite


def _case_names(run: Run) -> Iterator[tuple[int, str]]:
    """Readers of JUnit fold cases of one name together, so variants and repeats are numbered."""
    tests = group_tests(run.payload, run.details)
    for test, name in zip(tests, names_of(tests), strict=True):
        for row, label in test.labelled_rows():
            yield row, one_line(name, 2000) + label


def _add_failure(case: Element, result: Result, place: Place | None) -> None:
    if place:
        case.set("file", one_line(str(place._replace(line=None)), 1000))
        if place.line:
            case.set("line", str(place.line))
    reasons, tools = reasons_of(result), tools_of(result)
    tag = "error" if result["outcome"] == "errored" else "failure"
    lines = [
        result["description"],
        *reasons,
        None if tools is None else f"tools that ran: {', '.join(tools) or 'none'}",
    ]
    SubElement(case, tag, type=verdict_of(result), message=one_line(reasons[0], 600)).text = plain(
        "\n".join(filter(None, lines))
    )
    if result["output"]:
        SubElement(case, "system-out").text = plain(result["output"])


def _add_properties(parent: Element, values: dict[str, str | None]) -> None:
    if known := [Element("property", name=name, value=value) for name, value in values.items() if value]:
        SubElement(parent, "properties").extend(known)


def _seconds(milliseconds: int | None) -> str:
    return "{}.{:03}".format(*divmod(max(milliseconds or 0, 0), 1000))
