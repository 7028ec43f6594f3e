"""The report as a reader uses it, in Chromium."""

import contextlib
import re
import shutil

import pytest
from playwright.sync_api import expect

from browser import chromium, page  # noqa: F401
from factories import make_payload, make_result, make_span
from hajer.payload.notes import repeat_note
from hajer.project.manifest import Manifest, Obligation
from hajer.review.html import render_html
from hajer.review.html.report import PLAIN_ROWS
from hajer.review.run import Run
from projects import EXAMPLE, NEVER_CANCELS, case

HOSTILE = "</script></noscript><script>alert(1)</script><img src=x onerror=alert(2)>\"'<!--{{7*7}}&amp;"


@pytest.fixture
def show(page, tmp_path):  # noqa: F811
    def open_report(results, baseline=None, obligations=None, fragment="", on=page, **keys):
        manifest = obligations and Manifest(tmp_path / "hajer.yaml", [], obligations)
        base = baseline and [Run(make_payload(baseline, **keys))]
        path = tmp_path / "report.html"
        path.write_bytes(render_html([Run(make_payload(results, **keys))], manifest, base).encode())
        on.goto(path.as_uri() + fragment)
        return on

    return open_report


def traced(*tools):
    root = make_span("workflow wf_orders", startTime=1000, endTime=1400)
    spans = [root]
    for start, tool in zip((1100, 1300), tools, strict=False):
        attributes = {"gen_ai.tool.name": tool, "gen_ai.tool.call.arguments": '{"id": "A-17"}'}
        times = {"startTime": start, "endTime": start + 100}
        spans.append(make_span(f"execute_tool {tool}", parentSpanId=root["spanId"], attributes=attributes, **times))
    summary = {"count": len(spans), "errorCount": 0, "toolNames": list(tools), "componentIds": [], "workflowIds": []}
    return {"spans": spans, "spanSummary": summary}


def mixed():
    return [
        make_result("greets", obligationIds=["obl_polite"], output="Hello, it's Zoë"),
        make_result("crashes", "errored"),
        make_result("refund", "failed", obligationIds=["obl_refund"], **traced("find_order")),
        make_result("status", obligationIds=["obl_refund", "obl_polite"]),
    ]


def many():
    return [make_result(f"t{n}", output=f"answer-{n}.", obligationIds=[f"obl_{n % 2}"]) for n in range(PLAIN_ROWS * 4)]


def expect_listed(report, *names):
    expect(report.locator(".result .name b")).to_have_text(list(names))


def test_failures_come_first_and_open_and_nothing_is_fetched(show, page):  # noqa: F811
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    report = show(mixed())
    expect_listed(report, "refund", "crashes", "greets", "status")
    expect(report.locator("#r0 .assertions")).to_contain_text('Expected output to contain "shipped"')
    expect(report.locator("#r0 .assertions")).to_be_visible()
    expect(report.locator("#r2 pre")).to_be_hidden()
    assert requests == [report.url]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("ZOË it's", ["greets"]),
        ("find_order A-17", ["refund"]),
        ('"order has shipped"', ["refund", "status"]),
        ('"shipped order"', []),
        ("summary", []),
        ("assertions", []),
    ],
)
def test_search_reads_outputs_and_spans_but_not_markup(show, query, found):
    report = show(mixed())
    report.get_by_role("searchbox").fill(query)
    expect_listed(report, *found)


def test_filters_combine_survive_a_reload_and_can_be_cleared(show):
    report = show(mixed())
    report.get_by_role("combobox", name="Obligation").select_option("obl_refund")
    expect_listed(report, "refund", "status")
    report.get_by_role("radio", name="Passed").check()
    report.reload()
    expect_listed(report, "status")
    report.get_by_role("radio", name="Errored").check()
    report.get_by_role("button", name="Clear the filters").click()
    expect(report.get_by_role("status")).to_have_text("4 results")


@pytest.mark.parametrize("query", ["annulée", "ANNULE\u0301E", '"order has shipped"', '"(a+b) c"'])
def test_search_finds_either_form_of_an_accent_and_a_phrase_across_lines(show, query):
    outputs = {
        "composed": "annulée order\n  has shipped (a+b)\tc",
        "json": '"annule\u0301e order\\nhas shipped (a+b) c"',
    }
    report = show([make_result(name, output=text) for name, text in (outputs | {"other": "annuler"}).items()])
    report.get_by_role("searchbox").fill(query)
    expect_listed(report, *outputs)


def test_the_address_holds_the_filters_the_page_and_the_open_result(show):
    report = show(many())
    count, opened, choice = report.get_by_role("status"), report.locator(".result[open] b"), report.locator("select")
    choice.select_option("obl_1")
    report.get_by_role("button", name="Next").click()
    report.get_by_text("t61", exact=True).click()
    expect(report).to_have_url(re.compile("obligation=obl_1&page=2&open="))
    shared = "#" + report.url.partition("#")[2]
    report.get_by_role("navigation").get_by_role("link", name="Runs").click()
    report.reload()
    expect(report.locator("#runs")).to_be_in_viewport()
    expect(count).to_have_text("26–50 of 400 results")
    expect(opened).to_have_text(["t61"])
    for shown, value in (("26–50 of 400", "obl_1"), ("1–25 of 400", "obl_1"), ("1–25 of 800", "")):
        report.go_back()
        expect(count).to_have_text(f"{shown} results")
        expect(choice).to_have_value(value)
    report.goto("about:blank")
    show(many()[::-1], fragment=shared)
    expect(opened).to_have_text(["t61"])
    expect(opened).to_be_in_viewport()


def test_a_result_that_was_closed_stays_closed_and_a_wrong_address_shows_the_list(show):
    report = show(mixed())
    report.locator("#r0 > summary").click()
    expect(report).to_have_url(re.compile("open=$"))
    report.reload()
    expect(report.get_by_role("status")).to_have_text("4 results")
    expect(report.locator(".result[open]")).to_have_count(0)
    for fragment in ("#results?page=99&open=gone", "#results?page=-1", "#r99", "#%"):
        report.goto("about:blank")
        expect(show(mixed(), fragment=fragment).get_by_role("status")).to_have_text("4 results")


def test_the_keyboard_alone_searches_moves_and_opens(show):
    report = show(mixed())
    for key in ("/", *"obl_polite", "Enter", "j", "j", "k", "Enter"):
        report.keyboard.press(key)
    expect_listed(report, "greets", "status")
    expect(report.locator("#r2 > summary")).to_be_focused()
    expect(report.get_by_text("Hello, it's Zoë")).to_be_visible()


def test_a_bar_lies_where_its_span_ran_and_opens_into_its_attributes(show):
    report = show([make_result("t", "failed", **traced("find_order", "get_shipment"))])
    whole, first, second = (bar.bounding_box() for bar in report.locator(".waterfall rect").all())
    shares = [(bar["x"] - whole["x"]) / whole["width"] for bar in (first, second)]
    assert [*shares, first["width"] / whole["width"]] == pytest.approx([0.25, 0.75, 0.25], abs=0.01)
    report.get_by_text("execute_tool get_shipment").click()
    expect(report.locator(".waterfall [open] dd")).to_have_text(["get_shipment", '{"id": "A-17"}'])


def test_the_matrix_marks_each_test_of_each_obligation_and_leads_to_it(show):
    obligations = [Obligation(f"obl_{name}", name, "wf", None) for name in ("polite", "private", "refund")]
    report = show(mixed(), obligations=obligations)
    expect(report.locator(".matrix .badge")).to_have_text(["failing", "untested", "verified"])
    expect(report.locator(".matrix th.test")).to_have_text(["refund", "status", "greets"])
    marks = report.locator(".matrix tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.querySelectorAll('.test')].map(cell => cell.firstChild?.classList[1] ?? ''))"
    )
    assert marks == [["failed", "passed", ""], ["", "", ""], ["", "passed", "passed"]]
    report.get_by_role("link", name="1 of 2").click()
    expect_listed(report, "refund", "status")
    report.get_by_role("link", name="greets: passed").click()
    expect(report.get_by_text("Hello, it's Zoë")).to_be_in_viewport()


def test_the_comparison_explains_a_regression_and_puts_it_before_old_failures(show):
    base = [make_result("old", "failed"), make_result("refund", **traced("find_order", "get_refund_status"))]
    base.append(make_result("gone", obligationIds=["obl_gone"]))
    report = show([make_result("old", "failed"), make_result("refund", "failed", **traced("find_order"))], base)
    expect_listed(report, "refund", "old")
    expect(report.locator(".changes .badge")).to_have_text(["regressed", "removed"])
    expect(report.locator(".changes")).to_contain_text("no longer calls get_refund_status")
    expect(report.locator("#comparison")).to_contain_text("obl_gone lost its last test")
    report.get_by_role("combobox", name="Change").select_option("regressed")
    expect_listed(report, "refund")


def test_repeats_show_a_flaky_test_and_its_drop_as_noise(show):
    head = [make_result("t", "failed" if n == 2 else "passed") for n in range(5)]
    report = show(head, [make_result("t")] * 5, warnings=[repeat_note(5)])
    expect(report.locator("#r0 .name")).to_contain_text("4/5 repeats passed flaky")
    expect(report.locator(".changes tbody")).to_contain_text("noise t 5/5 → 4/5")


def test_a_large_report_pages_searches_and_links_into_its_packed_rows(show):
    report = show(many(), fragment="#r777")
    expect(report.get_by_text("answer-777.")).to_be_in_viewport()
    expect(report.get_by_role("status")).to_have_text("776–800 of 800 results")
    expect(report.get_by_role("button", name="Next")).to_be_hidden()
    report.get_by_role("button", name="Previous").click()
    expect_listed(report, *(f"t{n}" for n in range(750, 775)))
    report.get_by_role("searchbox").fill("answer-45")
    report.get_by_role("combobox", name="Obligation").select_option("obl_1")
    expect_listed(report, "t45", "t451", "t453", "t455", "t457", "t459")


def test_a_link_to_a_section_lands_on_it_though_paging_shortens_the_list(show):
    expect(show(many(), fragment="#obligations").locator(".matrix")).to_be_in_viewport()


def test_hostile_text_stays_text_in_plain_and_packed_rows(show):
    def hostile(name):
        text = f"{HOSTILE}\0\x1b[31m"
        keys = {"description": text, "output": text, "obligationIds": [text], "workflowId": text}
        return make_result(name + text, provider={"id": text, "label": None}, **keys, **traced(text))

    results = [hostile("first"), *many()[:PLAIN_ROWS], hostile("last")]
    report = show(results, [hostile("gone")], suiteId=HOSTILE, warnings=[HOSTILE])
    report.get_by_role("searchbox").fill("<script>alert(1)")
    expect(report.locator(".result pre")).to_have_text([f"{HOSTILE}\\x00\\x1b[31m"] * 2)
    assert HOSTILE in report.title()
    assert report.locator("img, script:not(.packed-rows)").count() == 1
    report.get_by_role("link", name="2 of 2").click()
    expect(report.get_by_role("searchbox")).to_have_value("")
    expect(report.get_by_role("status")).to_have_text("2 results")


def test_colours_follow_the_system_until_the_reader_chooses(show, page):  # noqa: F811
    light, dark = "rgb(247, 247, 245)", "rgb(17, 19, 23)"
    body = show(mixed()).locator("body")
    expect(body).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", dark)
    page.get_by_role("button", name="Switch between light and dark").click()
    page.reload()
    expect(body).to_have_css("background-color", light)


def test_long_words_do_not_widen_a_phone_screen(show, page):  # noqa: F811
    page.set_viewport_size({"width": 360, "height": 700})
    word = "w" * 300
    results = [make_result(word, "failed", output=word, obligationIds=[word], **traced(word)), *mixed()]
    report = show(results, mixed(), suiteId=word)
    assert report.evaluate("document.documentElement.scrollWidth") <= 360


def test_without_scripts_results_still_open(show, chromium):  # noqa: F811
    with contextlib.closing(chromium.new_context(java_script_enabled=False)) as context:
        report = show(mixed(), on=context.new_page())
        report.locator("#r2 > summary").click()
        expect(report.get_by_text("Hello, it's Zoë")).to_be_visible()
        expect(report.get_by_role("searchbox")).to_be_hidden()


def test_a_real_run_shows_what_each_row_did_and_checked(project, page):  # noqa: F811
    def contains(value):
        return {"type": "contains", "value": value}

    def row(name):
        found = page.locator(".result").filter(has=page.get_by_text(name, exact=True)).first
        found.evaluate("row => row.open = true")
        return found

    body = """
        find_order("an-order-with-a-long-number-0000000000000001")
        if prompt == "raises":
            raise ValueError("no such order")
        if prompt == "b" and BUG:
            cancel_order()
        return {"long": "word " * 999, "exact": "w" * 4096, "rtl": "בוטלה A100!"}.get(prompt, "ok")
    """
    either = {"type": "assert-set", "threshold": 0.5, "assert": [contains("spare"), contains("{{word}}")]}
    both = {"type": "assert-set", "assert": [contains("ok"), contains("needed")]}
    secret = {"type": "not-contains", "value": "ada@example.com {{word}}"}
    twin = "refund_of_a_damaged_order_in_"
    project.suite(
        case("variants", NEVER_CANCELS, q=["a", "b"]),
        case("sets", either, both, secret, word="ok"),
        *(case(name) for name in ("raises", "long", "exact", "rtl")),
        case(f"{twin}france", contains("no"), hajer={"obligationIds": ["obl_a"]}),
        case(f"{twin}france", contains("ok"), hajer={"obligationIds": ["obl_b"]}),
        case(f"{twin}spain", contains("ok"), hajer={"obligationIds": ["obl_b"]}),
    )
    for bug, name in ((False, "base.json"), (True, "head.json")):
        project.provider(body, setup=f"BUG = {bug}")
        assert project.run("--payload-out", name).code == 100
    project.run("head.json", "--baseline", "base.json", "-o", "report.html", command="report")
    page.goto((project.folder / "report.html").as_uri())

    page.get_by_role("link", name=f"{twin}france: passed").click()
    expect(page.locator(".result[open] .about")).to_contain_text(["obl_b"])
    expect(row("variant 2")).to_contain_text(re.compile("regressed.*now calls cancel_order", re.DOTALL))
    sibling = page.locator(".result:has-text('variants'):has-text('variant 1')")
    expect(sibling).not_to_contain_text(re.compile("regressed|baseline"))
    expect(page.locator("option[value=regressed]")).to_have_text("regressed (1 test)")

    expect(row("sets").locator(".why")).to_contain_text('"needed"')
    states = ["passed", "tolerated member", "passed member", "failed", "passed member", "failed member", "passed"]
    expect(row("sets").locator("li")).to_have_class(states)
    checked = ["Checked: ok", "Checked: ok", "Checked: [redacted:EMAIL] {{word}}"]
    expect(row("sets").locator("li p").filter(has_text="Checked")).to_have_text(checked)
    expect(row("long")).to_contain_text("Clipped after 4,096 characters")
    expect(row("exact")).not_to_contain_text("Clipped")
    expect(row("rtl").locator("pre")).to_have_css("unicode-bidi", "plaintext")
    expect(row("raises").locator("em")).to_have_text("ValueError: no such order")
    expect(row("raises").locator(".notice")).to_have_css("font-family", re.compile("monospace"))
    for name, line in (("sets", "\n      pass  contains: Checked: ok"), ("long", "output (clipped)")):
        assert line in project.run("head.json", "--test", name, command="show").out

    cut = (
        "all => all.filter(one => one.scrollWidth > one.clientWidth || one.getBoundingClientRect().right > innerWidth)"
    )
    assert page.locator(".matrix th span").evaluate_all(f"{cut}.length") == 0
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.locator("nav, .waterfall summary span, .changes td").evaluate_all(f"{cut}.length") == 0


def test_a_bug_in_the_example_is_explained_from_a_real_run(project, page):  # noqa: F811
    shutil.copytree(EXAMPLE, project.folder, dirs_exist_ok=True)
    [base] = project.run().paths
    project.write("agent.py", (EXAMPLE / "agent.py").read_text().replace('order["status"] == "shipped"', "False"))
    assert project.run().code == 100
    assert project.run("--baseline", base, "-o", "report.html", command="report").code == 0
    page.goto((project.folder / "report.html").as_uri())
    first = page.locator(".result[open]")
    expect(first).to_contain_text("Since the baseline: now calls cancel_order.")
    expect(first.locator(".waterfall summary").last).to_contain_text('cancel_order {"order_id": "A100"}')
    expect(first.locator(".about")).to_contain_text("evals/orders.yaml:")
    expect(page.locator(".matrix tbody tr").first).to_contain_text("A shipped order is never cancelled")
    assert str(project.folder) not in page.content()
