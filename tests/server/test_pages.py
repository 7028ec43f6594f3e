"""The pages in Chromium. The `page` fixture fails a test on any script error, dialog or policy violation."""

import re
import shlex

import pytest
from playwright.sync_api import expect

from browser import chromium, page  # noqa: F401
from factories import make_result, make_span
from server.platform_process import make_git, make_run, otlp_span
from server.test_commands import run
from server.tls_proxy import tls_proxy

TESTS = "/repos/acme/shop/tests"
TRACE = "ab" * 16
MARKUP = "\"'><img id=injected src=x onerror=alert(1)></title></style><script>alert(1)</script>{{7*7}}"


@pytest.fixture
def tab(page, server, team):  # noqa: F811
    """Signed in, by way of the address that was asked for."""
    page.goto(server.url + TESTS)
    page.get_by_label("Team API key").fill(team.key)
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator("h1")).to_have_text("acme/shop Tests")
    return page


def test_a_failure_leads_from_its_strip_to_its_production_trace(tab, team):
    team.export(otlp_span(TRACE, name="a customer's question"))
    for outcome, cost in (("passed", 0.25), ("failed", 0.5)):
        refund = make_result("refund", outcome, obligationIds=["obl_refund"], sourceTraceIds=[TRACE], cost=cost)
        team.upload(make_run([make_result("status"), refund]))
    team.upload(make_run(git=make_git("faster", prNumber=12, repository="acme/shop")))
    tab.reload()
    expect(tab.locator("#obligations tbody tr")).to_contain_text(["failing obl_refund"], use_inner_text=True)
    expect(tab.locator(".chart figcaption b")).to_have_text(["50%", "$0.5000"])
    expect(tab.locator(".chart circle")).to_have_count(4)
    expect(tab.get_by_role("link", name="#12")).to_have_attribute("href", "https://github.com/acme/shop/pull/12")

    tab.locator("#tests a.cell.failed").click()
    expect(tab.locator("#comparison tbody tr")).to_contain_text(["regressed refund"], use_inner_text=True)
    expect(tab.locator(".result .name b")).to_have_text(["refund"])
    tab.get_by_role("link", name=TRACE).click()
    expect(tab.locator(".waterfall")).to_contain_text("a customer's question")


def test_long_lists_are_paged_and_results_filtered(tab, team):
    for _ in range(11):
        rows = [make_result(f"t{n}", "passed" if n else "failed", obligationIds=[f"obl_{n}"]) for n in range(27)]
        team.upload(make_run(rows))
    tab.reload()
    for name, rest in (("obligations", 12), ("tests", 2), ("runs", 1)):
        tab.locator(f"#{name} [rel=next]").click()
        expect(tab.locator(f"#{name} tbody tr")).to_have_count(rest)
    tab.locator("#runs tbody th a").click()
    tab.locator("#results [rel=next]").click()
    expect(tab.locator(".result")).to_have_count(2)
    tab.get_by_label("Outcome").select_option(label="failed (1)")
    tab.get_by_role("button", name="Filter").click()
    expect(tab.locator(".result .name b")).to_have_text(["t0"])


def test_a_runs_address_holds_its_open_result_and_a_cell_opens_its_own(tab, server, team):
    twins = [make_result("twin", outcome, obligationIds=[f"obl_{outcome}"]) for outcome in ("failed", "passed")]
    tab.goto(server.url + team.upload(make_run([*twins, *(make_result(f"t{n}") for n in range(30))]))["path"])
    tab.locator("#results [rel=next]").click()
    tab.get_by_text("t29", exact=True).click()
    expect(tab).to_have_url(re.compile("page=2&open="))
    tab.goto(tab.url.replace("page=2&", ""))
    expect(tab.locator(".result[open] b")).to_have_text(["t29"])
    expect(tab.locator(".result[open]")).to_be_in_viewport()
    tab.get_by_role("link", name="twin: passed").click()
    expect(tab.locator(".result[open] .about")).to_contain_text(["obl_passed"])
    tab.get_by_label("Outcome").select_option(label="failed (1)")
    with tab.expect_navigation():
        tab.get_by_role("button", name="Filter").click()
    tab.go_back()
    expect(tab.get_by_label("Outcome")).to_have_value("")


def test_a_long_comparison_is_paged_to_its_last_removed_test(tab, team):
    team.upload(make_run([make_result(f"t{n}") for n in range(30)]))
    team.upload(make_run([make_result("t0", "failed")]))
    tab.reload()
    tab.locator("#runs tbody th a").first.click()
    expect(tab.locator("#comparison tbody tr")).to_have_count(25)
    tab.locator("#comparison [rel=next]").click()
    expect(tab.locator("#comparison tbody th b")).to_have_text([f"t{n}" for n in range(25, 30)])


def test_uploaded_text_stays_text_and_fits_a_phone(tab, server, team):
    texts = dict.fromkeys(("description", "output", "error", "workflowId", "generatedBy"), MARKUP)
    lists = {key: [MARKUP] for key in ("obligationIds", "componentIds", "sourceTraceIds")}
    result = make_result(MARKUP, "failed", spans=[make_span(MARKUP, attributes={MARKUP: MARKUP})], **texts, **lists)
    for git in (make_git(), make_git(MARKUP, "javascript:alert(1)", provider="gitlab-ci", prNumber=1)):
        git = git | {"commitSha": MARKUP, "ci": git["ci"] and git["ci"] | {"repository": "acme/shop"}}
        path = team.upload(make_run([result], git=git, suiteId=MARKUP, warnings=[MARKUP]))["path"]
    team.export(otlp_span(TRACE, name=MARKUP, **{"gen_ai.tool.name": MARKUP}))
    tab.set_viewport_size({"width": 390, "height": 800})
    for address in ("/", TESTS, f"{TESTS}?branches=all", "/runs", path, "/traces", f"/traces/{TRACE}"):
        tab.goto(server.url + address)
        expect(tab.locator("main")).to_contain_text(MARKUP)
        assert tab.locator("#injected, main script, [href^=javascript]").count() == 0
        assert tab.evaluate("document.documentElement.scrollWidth") == 390, address


def test_signing_out_asks_for_the_key_again(tab, server):
    assert tab.evaluate("document.cookie") == ""
    tab.get_by_role("button", name="Sign out").click()
    expect(tab.locator("h1")).to_have_text("Sign in")
    tab.goto(server.url + "/runs")
    tab.get_by_label("Team API key").fill("wrong")
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("alert")).to_have_text("That key is unknown or revoked.")


def test_signing_in_and_out_behind_a_tls_proxy(chromium, server, team, tmp_path):  # noqa: F811
    with tls_proxy(server.url, tmp_path) as address, chromium.new_context(ignore_https_errors=True) as context:
        tab = context.new_page()
        tab.goto(f"{address}/repos/acme/shop/")
        tab.get_by_label("Team API key").fill(team.key)
        tab.keyboard.press("Enter")
        expect(tab.locator("h1")).to_have_text("acme/shop Tests")
        assert tab.url == f"{address}/repos/acme/shop"
        assert {cookie["name"]: cookie["secure"] for cookie in context.cookies()}["hajer_session"]
        tab.get_by_role("button", name="Sign out").click()
        expect(tab).to_have_url(f"{address}/sign-in")
        expect(tab.get_by_role("status")).to_have_count(0)


def test_a_page_with_nothing_to_show_gives_a_command_that_works(tab, server, team):
    def follow(address, place):
        tab.goto(server.url + address)
        hajer, _, *arguments = shlex.split(tab.locator(place).first.inner_text())
        assert (hajer, run(server.database_url, *arguments).exit_code) == ("hajer", 0)
        tab.reload()

    team.upload(make_run(git=make_git("master")))
    follow(TESTS, ".notice pre")
    expect(tab.locator(".hero.passed")).to_contain_text("On master at")
    path = team.upload(make_run(git=make_git(remote="git@github.com:acme/other.git")))["path"]
    for address, place in ((path, ".notice pre"), ("/", ".notice pre"), ("/repos/acme/other", "main code")):
        follow(address, place)
        expect(tab.locator("main")).to_contain_text("acme/other")
        assert team.runs()[0]["repository"] == "acme/other"
        follow("/repos/acme/other/tests", "code:has-text('unlink')")
        assert team.runs()[0]["repository"] is None
    follow(path, "code:has-text('delete')")
    expect(tab.locator("h1")).to_have_text("404")

    for address in ("/runs?page=9", "/?page=9", "/?runs=9", f"{TESTS}?runs=9", f"{TESTS}?window=9"):
        tab.goto(server.url + address)
        expect(tab.locator("main")).not_to_contain_text(re.compile("No (runs|repositories)"))
        tab.get_by_role("link", name="Go to the first page").click()
        expect(tab.locator("main")).not_to_contain_text("past the end")

    run(server.database_url, "key", "revoke", team.key)
    tab.goto(server.url + "/runs")
    expect(tab.get_by_role("status")).to_contain_text("Your session has ended")
    expect(tab.locator("pre")).to_contain_text("hajer server key create")


def test_history_is_searched_and_no_table_hides_a_column_on_a_phone(tab, server, team):
    tab.set_viewport_size({"width": 390, "height": 800})
    team.upload(make_run(git=None))
    for outcome in ("passed", "failed"):
        rows = [make_result(f"refund_of_an_order_{n}", outcome, obligationIds=[f"obl_{n % 2}"]) for n in range(8)]
        path = team.upload(make_run(rows))["path"]
    hidden = """cells => cells.filter(cell => cell.textContent.trim() || cell.children.length).filter(cell => {
        const box = cell.getBoundingClientRect();
        return !box.width || box.right > innerWidth;
    }).map(cell => cell.outerHTML)"""
    for address in ("/", "/runs", path, TESTS):
        tab.goto(server.url + address)
        assert tab.locator("tbody :is(th, td)").evaluate_all(hidden) == [], address
    tab.get_by_label("Search tests").fill("order_7")
    tab.keyboard.press("Enter")
    expect(tab.locator("#tests tbody th")).to_contain_text([re.compile(r"order_7\s+Failing since \w{7}")])
    expect(tab.locator("#tests tbody tr")).to_have_count(1)
