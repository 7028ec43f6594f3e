"""The Markdown and JUnit reports, read back by real parsers."""

from html.parser import HTMLParser
from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from hajer.payload.notes import abort_note
from hajer.review.explain import run_lines
from hajer.review.html import render_html
from hajer.review.junit import render_junit
from hajer.review.markdown import escape, render_markdown
from hajer.text import one_line
from review_cases import HOSTILE, assert_inert, calling, detail, hostile_run, rows, run_of

MARKUP = st.lists(st.sampled_from([*"\\`*_[]()!|~<>&#@$:/-+= \na1é", "&lt;", "<b>", "http://a.b", "\x00"])).map("".join)


class Page(HTMLParser):
    def __init__(self, markdown):
        super().__init__()
        self.tags, self.cells, self.in_cell = set(), [], False
        self.feed(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag == "td":
            self.cells.append("")
            self.in_cell = True

    def handle_endtag(self, tag):
        self.in_cell &= tag != "td"

    def handle_data(self, data):
        if self.in_cell:
            self.cells[-1] += data


@given(MARKUP)
def test_any_text_renders_in_a_markdown_cell_as_itself(text):
    page = Page(f"| a | b |\n|---|---|\n| {escape(text)} | next |")
    assert page.cells == [one_line(text, 300), "next"]
    assert page.tags == {"table", "thead", "tbody", "tr", "th", "td"}


def test_links_and_mentions_are_broken_and_ids_are_left_searchable():
    assert (
        escape("get_refund_status https://a.b www.a.b @team")
        == r"get_refund_status https\://a.b www\.a.b @<!-- -->team"
    )


def test_markdown_puts_the_comparison_and_failures_before_coverage():
    base = run_of(rows("late", "P", obligationIds=["obl"], **calling("track")) + rows("fine", "P"))
    head = run_of(rows("late", "F", obligationIds=["obl"], **calling()) + rows("fine", "P"))
    text = render_markdown([head], None, [base])
    assert [line.partition(":")[0] for line in text.splitlines() if line.startswith("#")] == [
        "## Hajer",
        "### Against the baseline",
        "### Did not pass in orders",
        "### Coverage",
    ]
    assert {"regressed", "passed → failed", "failing", "obl", "fine"} <= set(Page(text).cells)
    assert "no longer calls track" in text


def test_hostile_text_adds_no_markup_to_markdown():
    text = render_markdown([hostile_run()], None, [hostile_run("P")])
    harmless = render_markdown([hostile_run("F", "x")], None, [hostile_run("P", "x")])
    assert_inert(text)
    assert "<script>" not in text
    assert (Page(text).tags, len(Page(text).cells)) == (Page(harmless).tags, len(Page(harmless).cells))
    assert one_line(HOSTILE) in Page(text).cells


def junit(*runs, baseline=None):
    return ElementTree.fromstring(render_junit(list(runs), baseline).encode())


def test_junit_has_one_distinctly_named_case_for_each_result():
    results = rows("a", "PF") + rows("b", "PPEP")
    root = junit(
        run_of(results, repeat=2, details=[detail("/p/suite.yaml", 7)] * 6), run_of(rows("a", "P"), suiteId="billing")
    )
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["7", "1", "1"]
    assert len({(case.get("classname"), case.get("name")) for case in root.iter("testcase")}) == 7
    failed = root.find(".//testcase[failure]")
    assert (failed.get("name"), failed.get("line"), failed.get("time")) == ("a (repeat 2)", "7", "0.012")
    assert failed.find("failure").get("message") == 'contains: Expected output to contain "shipped"'
    assert root.find(".//testcase[error]").get("name") == "b (variant 1) (repeat 2)"


def test_an_aborted_run_is_never_green_in_junit():
    assert junit(run_of(rows("a", "P"), status="aborted")).get("errors") == "1"


def test_junit_marks_changes_against_a_baseline():
    root = junit(run_of(rows("a", "F")), baseline=[run_of(rows("a", "P"))])
    assert root.find(".//testcase/properties/property").attrib == {"name": "change", "value": "regressed"}


@given(
    st.just(HOSTILE) | st.text(st.characters(max_codepoint=0x9F) | st.sampled_from("\ud800\ufffe\uffff"), min_size=1)
)
def test_junit_is_well_formed_whatever_the_text(text):
    run = hostile_run("F", text)
    assert_inert(render_junit([run]))
    assert [case.tag for case in junit(run).iter("testcase")] == ["testcase"] * 2


def test_every_format_says_why_a_run_was_aborted():
    cause = f"{HOSTILE}\n{'x' * 9000}\nNo module named shop"
    run = run_of([], warnings=[abort_note(cause)])
    shown = "\n".join(run_lines(run, [], color=False))
    for text in (shown, render_markdown([run], None), render_junit([run]), render_html([run], None, None)):
        assert "No module named shop" in text and "x" * 5000 not in text
        assert_inert(text)


def test_a_report_counts_a_lost_obligation_and_tells_not_run_from_removed():
    results = [*rows("a", "P", obligationIds=["obl_a"]), *rows("b", "P", obligationIds=["obl_b"])]
    base, head = [run_of(results)], [run_of(results[:1])]
    assert "1/2 obligations verified" in render_markdown(head, None, base)
    assert "1/2 verified" in render_html(head, None, base)
    assert "0 removed, 1 unchanged, 1 not run" in render_markdown([run_of(results[:1], status="aborted")], None, base)
