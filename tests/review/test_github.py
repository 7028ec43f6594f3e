import pytest

from hajer.project.manifest import Manifest
from hajer.review.github import SUMMARY_MAX_BYTES, publish
from review_cases import assert_inert, asserting, detail, hostile_run, rows, run_of


@pytest.fixture
def summary(tmp_path):
    return tmp_path / "summary.md"


@pytest.fixture
def actions(tmp_path, summary):
    return {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": str(tmp_path), "GITHUB_STEP_SUMMARY": str(summary)}


def test_nothing_is_published_elsewhere(actions, summary):
    assert publish([run_of(rows("a", "F"))], None, actions | {"GITHUB_ACTIONS": ""}) == []
    assert not summary.exists()


def test_a_failure_is_annotated_on_its_own_line_and_the_summary_is_appended(actions, summary, tmp_path):
    summary.write_text("earlier")
    run = run_of(
        rows("ok", "P") + rows("a:b", "F", **asserting("50% off")), details=[detail(tmp_path / "e" / "x,y.yaml", 9)] * 2
    )
    assert publish([run], None, actions) == ["::error file=e/x%2Cy.yaml,line=9,title=a%3Ab failed::contains: 50%25 off"]
    assert summary.read_text(encoding="utf-8").startswith("earlier\n## Hajer: failed: 1/2 passed")


def test_paths_start_at_the_checkout_and_fall_back_to_the_suite(actions, tmp_path):
    (tmp_path / "app" / ".git").mkdir(parents=True)
    manifest = Manifest(tmp_path / "app" / "hajer.yaml", [], [])
    assert publish([run_of(rows("a", "F"))], manifest, actions)[0].startswith("::error file=evals/orders.yaml,title=")
    outside = run_of(rows("a", "F"), details=[detail(tmp_path.parent / "elsewhere.yaml", 1)])
    assert publish([outside], manifest, actions)[0].startswith("::error title=")


def test_annotations_keep_to_what_github_shows(actions):
    results = rows("shaky", "PF") + [row for n in range(15) for row in rows(f"t{n}", "FF")]
    lines = publish([run_of(results, repeat=2, status="aborted")], None, actions)
    assert [line[2:].replace(":", " ").split()[0] for line in lines] == ["error"] * 10 + ["warning", "notice"]
    assert "did not finish" in lines[0]
    assert "6 more tests" in lines[-1]


@pytest.mark.parametrize("room", [5000, 10, 0])
def test_the_summary_stays_within_githubs_limit(actions, summary, room):
    summary.write_bytes(b"x" * (SUMMARY_MAX_BYTES - room))
    publish([run_of([row for n in range(200) for row in rows(f"é{n}", "F")])], None, actions)
    assert summary.stat().st_size <= SUMMARY_MAX_BYTES
    assert ("Cut to fit" in summary.read_text(encoding="utf-8")) == (room == 5000)


def test_an_unwritable_summary_is_a_warning(actions, summary):
    summary.mkdir()
    [line] = publish([run_of(rows("a", "P"))], None, actions)
    assert line.startswith("::warning::cannot write the step summary")


def test_users_text_cannot_start_a_command_of_its_own(actions, summary):
    [line] = publish([hostile_run()], None, actions)
    _, head, message = line.split("::", 2)
    assert [field.partition("=")[0] for field in head.split(",")] == ["error title"]
    assert "\n" not in line
    assert_inert(f"{head} {message}\n{summary.read_text(encoding='utf-8')}")
