"""The report's markup, without a browser."""

import re
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from factories import make_payload, make_result, make_span
from hajer.payload.marks import Marks, NotedMarks, marks_notes
from hajer.project.manifest import Manifest, Obligation
from hajer.review.compare import compare_runs
from hajer.review.html import assets, figures, make_environment, render_html
from hajer.review.html.environment import inert
from hajer.review.html.listing import list_entries
from hajer.review.html.report import PLAIN_ROWS
from hajer.review.html.waterfall import bars
from hajer.review.run import Run
from hajer.text import plain
from review_cases import asserting, calling, rows, run_of

ENVIRONMENT = make_environment()
DETAIL = ENVIRONMENT.from_string('{% import "macros.html" as ui %}{{ ui.result_row(entry, "r0", trace_url=url) }}')


class Parsed(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        if self.lasttag not in ("style", "script"):
            self.text += data


def report(*results, **keys):
    return render_html([Run(make_payload(results, **keys))], None, None)


def detail(result, url=None):
    [entry] = list_entries([Run(make_payload([result]))], [], None)
    return DETAIL.render(entry=entry, url=url)


@pytest.mark.parametrize(
    ("outcomes", "keys", "state", "headline"),
    [
        (["passed"], {}, "passed", "1 result passed"),
        (["passed"] * 2, {}, "passed", "All 2 results passed"),
        (["passed", "errored"], {}, "errored", "1 of 2 results errored"),
        (["passed", "failed", "errored"], {}, "failed", "1 of 3 results failed, 1 errored"),
        (["passed"], {"status": "aborted"}, "aborted", "Aborted after 1 result"),
        ([], {}, "aborted", "Aborted after 0 results"),
    ],
)
def test_the_headline_is_the_verdict(outcomes, keys, state, headline):
    markup = report(*(make_result(f"t{n}", outcome) for n, outcome in enumerate(outcomes)), **keys)
    assert f'class="hero {state}"><div><h1>{headline}</h1>' in markup


def test_a_filtered_run_says_that_it_is_partial():
    markup = report(make_result(), filters={"workflowId": "wf_orders", "obligationIds": []})
    assert "This report is partial: orders (filtered)." in markup


def test_the_file_refers_to_nothing_outside_itself_and_has_no_inline_handlers_or_styles():
    attributes = Parsed(report(make_result(spans=[make_span()], obligationIds=["obl"]))).attributes
    assert all(value.startswith(("#", "data:")) for name, value in attributes if name in ("href", "src"))
    assert not [name for name, _ in attributes if name == "style" or name.startswith("on")]
    assert ("content", f"{assets().policy}; form-action 'none'") in attributes


@given(st.text(st.characters() | st.sampled_from("<>&\"'\0\x1b\r\n\u202e\ud800#:"), min_size=1))
def test_no_text_changes_the_structure_of_a_result(text):
    def filled(value):
        value = f"x{value}"
        attributes = {
            value: value,
            "gen_ai.tool.call.arguments": value,
            "gen_ai.tool.call.result": value,
            "error.type": value,
            "list": [value],
        }
        check = {"type": value, "metric": value, "passed": False, "score": 0.5, "reason": value, "weight": 2}
        keys = dict.fromkeys(("description", "output", "workflowId", "generatedBy", "traceId"), value)
        keys |= {"spans": [make_span(value, attributes=attributes)], "assertions": [check], "error": value}
        return detail(make_result(value, "failed", sourceTraceIds=[value], provenance={value: value}, **keys))

    markup = filled(text)
    assert Parsed(markup).tags == Parsed(filled("")).tags
    assert plain(markup) == markup


def test_characters_that_hide_or_reorder_text_are_spelled_out():
    assert inert("é\r\n\t\0\x1b[31m\u202e\ud800😀").decode() == "é\n\t\\x00\\x1b[31m\\u202e\\ud800😀"


def test_a_ci_command_reads_the_same_but_is_none_in_the_source():
    output = "::error one\n  ::error two ##[error]three"
    markup = report(make_result(output=output))
    assert output in Parsed(markup).text
    assert not re.search(r"^\s*::|##\[", markup, re.MULTILINE)


def test_a_trimmed_result_says_what_was_left_out():
    summary = {"count": 4, "errorCount": 1, "toolNames": ["find_order"], "componentIds": [], "workflowIds": []}
    text = Parsed(detail(make_result(output=None, spanSummary=summary))).text
    assert "Not kept in this payload." in text
    assert "0 of 4 spans kept in this payload; 1 failed. Tools called: find_order." in text


def test_a_result_with_every_nullable_key_null_is_shown():
    keys = dict.fromkeys(("workflowId", "error", "latencyMs", "traceId", "output", "spanSummary"))
    text = Parsed(report(make_result("bare", "failed", assertions=[], **keys))).text
    assert "no reason was recorded" in text
    assert "None" not in text.replace("None ran.", "")


def test_an_error_is_shown_unless_it_repeats_an_assertion():
    assert "notice" not in detail(make_result(outcome="failed"))
    assert '<p class="notice failed">no span arrived</p>' in detail(make_result("t", "failed", error="no span arrived"))


def test_a_source_trace_is_a_link_only_where_the_caller_has_an_address():
    markup = detail(make_result(sourceTraceIds=["kept", "gone"]), {"kept": "/traces/kept"}.get)
    assert [value for name, value in Parsed(markup).attributes if name == "href"] == ["/traces/kept"]


def test_a_test_file_is_named_without_the_folders_around_the_project(tmp_path):
    files = [tmp_path / "app" / "evals" / "orders.yaml", tmp_path / "elsewhere" / "shared.yaml"]
    details = [{"key": None, "file": str(file), "line": 7, "prompt": None, "vars": {"n": [1]}} for file in files]
    run = Run(make_payload([make_result("a"), make_result("b")]), tmp_path / "payload.json", details)
    markup = render_html([run], Manifest(tmp_path / "app" / "hajer.yaml", [], []), None)
    assert "<dd>evals/orders.yaml:7</dd>" in markup
    assert "<dd>shared.yaml:7</dd>" in markup
    assert tmp_path.name not in markup


@pytest.mark.parametrize(("prompt", "shown"), [("{{message}}", False), ("Be kind. {{message}}", True)])
def test_a_prompt_is_shown_unless_it_is_only_a_variable(prompt, shown):
    details = [{"key": None, "file": None, "line": None, "prompt": prompt, "vars": {"message": "Hello"}}]
    markup = render_html([Run(make_payload(), None, details)], None, None)
    assert "<dd>Hello</dd>" in markup
    assert (prompt in markup) == shown


def test_a_large_report_is_smaller_than_its_rows_and_still_names_every_test():
    results = [make_result(f"t{n}", spans=[make_span()] * 4) for n in range(PLAIN_ROWS * 10)]
    markup = report(*results)
    assert len(markup) < len(detail(results[0])) * len(results) / 4
    assert set(re.findall(r"\bt\d+\b", markup)) >= {result["testCaseId"] for result in results}


def test_a_matrix_of_many_tests_becomes_strips_with_failures_first(tmp_path):
    results = [make_result(f"t{n}", "failed" if n == 99 else "passed", obligationIds=["obl"]) for n in range(100)]
    manifest = Manifest(tmp_path / "hajer.yaml", [], [Obligation("obl", "Kept", "wf", None)])
    markup = render_html([Run(make_payload(results))], manifest, None)
    cells = re.findall(r'class="cell \w+" href="[^"]+" title="([^"]+)"', markup)
    assert cells[:2] == ["t99: failed", "t0: passed"]
    assert f">+{100 - len(cells)}<" in markup
    assert ">99 of 100<" in markup


def test_an_id_in_two_suites_gets_a_heading_for_each():
    runs = [Run(make_payload([make_result("t", obligationIds=["obl"])], suiteId=name)) for name in ("a", "b")]
    assert re.findall('class="test"><span>(.*?)<', render_html(runs, None, None)) == ["a/t", "b/t"]


@pytest.mark.parametrize(
    ("base", "head", "repeat", "changes"),
    [
        ("PPF", "PFF", None, ["", "regressed", ""]),
        ("PFF", "PPF", None, ["", "fixed", ""]),
        ("PP", "PPF", None, ["", "", "regressed"]),
        ("PP" * 5, "PF" * 4 + "PP", 5, ["", "regressed"] * 4 + ["", ""]),
    ],
)
def test_only_the_rows_that_moved_bear_a_change(base, head, repeat, changes):
    base, head = ([run_of(rows("t", letters), repeat)] for letters in (base, head))
    entries = sorted(list_entries(head, base, compare_runs(base, head)), key=lambda entry: entry.result["testIdx"])
    assert [entry.movement.change for entry in entries] == changes


def test_only_the_variant_whose_arguments_changed_says_so():
    def refunds(*amounts):
        return [run_of([make_result(**calling("refund", arguments=f'{{"amount": {n}}}')) for n in amounts])]

    base, head = refunds(10, 50), refunds(10, 5000)
    said = [entry.movement.trajectory for entry in list_entries(head, base, compare_runs(base, head))]
    assert said == [[], ["calls refund with amount: 50 → 5000"]]


@pytest.mark.parametrize(("kind", "message"), [("app.Lost", "Lost: order"), ("Lost", "Lost: order"), ("Lost", "Lost")])
def test_an_error_names_its_type_once(kind, message):
    span = make_span(attributes={"error.type": kind, "error.message": message})
    assert f"<em>{message}</em>" in detail(make_result(spans=[span]))


def test_a_result_is_not_graded_only_if_nothing_else_failed():
    down = asserting("[E_NOT_GRADED] the grader gave no verdict", "llm-rubric")
    assert '<summary><span class="badge not graded">' in detail(make_result("t", "failed", **down))
    assert "Not graded</dt><dd>1<" in report(make_result("t", "failed", **down))
    down["assertions"] += asserting("no")["assertions"]
    assert '<summary><span class="badge failed">' in detail(make_result("t", "failed", **down))


def test_marks_outlive_renumbering_and_are_dropped_when_they_disagree():
    result = make_result()
    notes = marks_notes([(result, Marks(True, (1, 2)))])
    assert NotedMarks(make_payload(warnings=notes)).of(result | {"testIdx": 9}) == (True, (1, 2))
    notes += [*marks_notes([(result, Marks(False, (1,)))]), "[I_MEMBERS] x:,", "[I_CLIPPED] "]
    assert NotedMarks(make_payload(warnings=notes)).of(result) == (True, ())


def test_a_long_comparison_is_cut_and_says_by_how_much():
    base, head = (
        [Run(make_payload(make_result(f"t{n}", outcome) for n in range(60)))] for outcome in ("passed", "failed")
    )
    assert "10 more regressed" in render_html(head, None, base)


def test_another_folder_can_extend_the_layout(tmp_path):
    (tmp_path / "own.html").write_text('{% extends "base.html" %}{% block content %}{{ name }}{% endblock %}')
    markup = make_environment(tmp_path).get_template("own.html").render(name="<b>\0")
    assert "&lt;b&gt;\\x00" in markup
    assert assets().style in markup
    assert assets().script in markup


_TIMES = st.integers(-(10**30), 10**30) | st.integers(0, 9)


@given(st.lists(st.tuples(_TIMES, st.none() | _TIMES, st.none() | st.sampled_from("0123")), min_size=1, max_size=6))
def test_every_span_has_a_visible_bar_inside_the_track(shapes):
    spans = [
        make_span(f"s{n}", spanId=str(n), startTime=start, endTime=end, parentSpanId=parent)
        for n, (start, end, parent) in enumerate(shapes)
    ]
    found = bars(spans)
    assert sorted(bar[1] for bar in found) == [span["name"] for span in spans]
    assert all(left >= 0 and width > 0 and left + width <= 1000 for *_, left, width, _, _ in found)


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        (figures.duration(None), "–"),
        (figures.duration(999), "999 ms"),
        (figures.duration(1240), "1.2 s"),
        (figures.duration(59_999), "1 min 0 s"),
        (figures.duration(3_720_000), "1 h 2 min"),
        (figures.money(1234.5), "$1,234.50"),
        (figures.money(0.000021), "$0.000021"),
        (figures.percent(9999, 10_000), "99.9%"),
        (figures.percent(0, 0), "–"),
    ],
)
def test_figures_are_short_and_never_flatter(shown, expected):
    assert shown == expected
