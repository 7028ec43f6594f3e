"""The production pages in Chromium."""

from playwright.sync_api import expect

from browser import chromium, page  # noqa: F401
from factories import make_result
from server.platform_process import make_run
from server.test_pages import MARKUP, TESTS, tab  # noqa: F401
from server.traffic import call, judge_now, manifest, send, turn


def test_a_violation_leads_from_the_tests_page_to_its_session_and_its_test(tab, server, team):  # noqa: F811
    team.link(manifest=manifest())
    ids = {"session": MARKUP, "user": MARKUP}
    send(team, turn(call("verify"), call("refund", amount=20)), turn(call("verify"), **ids))
    bad = send(team, turn(call("refund", amount=500, failed=True), **ids))
    team.upload(make_run([make_result("big refund", obligationIds=["small"], sourceTraceIds=[bad])]))
    judge_now(team)
    tab.set_viewport_size({"width": 390, "height": 800})

    def fits():
        assert tab.evaluate("document.documentElement.scrollWidth") == 390
        assert tab.locator("#injected, main script").count() == 0

    tab.reload()
    expect(tab.locator(".alarm")).to_contain_text(["Verified in tests, violated in production: A refund is small"])
    row = tab.locator("#obligations tbody tr").first
    expect(row.locator(".badge")).to_have_text(["verified", "1 violated", "1 held"])
    assert all(each.bounding_box()["x"] + each.bounding_box()["width"] < 390 for each in row.locator(".badge").all())
    row.locator("rect.violated").click()
    expect(tab.locator(".traces .badge")).to_have_text(["violates small", "error in execute_tool refund"])
    fits()

    tab.get_by_label("Violates").select_option("")
    tab.get_by_label("User").fill(MARKUP)
    tab.get_by_role("button", name="Search").click()
    expect(tab.locator(".traces tbody tr")).to_have_count(2)
    tab.locator("[data-label=session] a").first.click()
    expect(tab.locator("h1")).to_have_text(f"Session {MARKUP}")
    fits()
    tab.locator(".traces tbody th a").last.click()
    expect(tab.locator("#rules li").first).to_contain_text('with {"args": {"amount": 500}}')
    expect(tab.locator(".command").first).to_have_text(f"hajer draft {bad} -o trace-{bad[:8]}.yaml")
    fits()
    tab.get_by_role("link", name="big refund").click()
    expect(tab.locator(".result .name b")).to_have_text(["big refund"])
