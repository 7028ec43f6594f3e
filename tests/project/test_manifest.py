import contextlib

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hajer.errors import HajerError
from hajer.project.locate import locate_tests
from hajer.project.manifest import find_manifest

GOOD = """\
version: 1
suites:
  - {id: a, path: suite.yaml}
obligations:
  - {id: obl, title: Café, workflow: wf}
"""


def load(folder, content, name="hajer.yaml"):
    (folder / "suite.yaml").touch()
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return find_manifest(folder / "not" / "here")


@pytest.mark.parametrize(
    "saved", [GOOD.encode("utf-8-sig"), GOOD.encode("utf-16"), GOOD.replace("\n", "\r\n\r\n")], ids=range(3)
)
def test_a_manifest_reads_the_same_however_it_was_saved(tmp_path, saved):
    manifest = load(tmp_path, saved, "hajer.yml")
    assert (manifest.suites, manifest.obligations) == ([("a", "suite.yaml", None)], [("obl", "Café", "wf", None, ())])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version: 1", "version: 2", ":1: version must be 1"),
        ("version: 1", "version: 1\ntools: refund", ":2: tools must be a list"),
        ("version: 1", "version: 1\ntools: [{name: refund}]", ":2: tools[0] must be a string"),
        ("version: 1", "", "version is required"),
        ("suites:", "suits:", ":2: suits is not a known key"),
        ("id: a,", "id: a, id: b,", ":3: suites[0].id is given twice"),
        ("id: a,", "id: a b,", ":3: suites[0].id must start with"),
        ("id: a,", "id: 7,", ":3: suites[0].id must be a string"),
        ("suite.yaml", "absent.yaml", ":3: suites[0].path names 'absent.yaml'"),
        ("suite.yaml", "../suite.yaml", ":3: suites[0].path must be relative and stay inside"),
        ("suite.yaml", "link.yaml", ":3: suites[0].path must be relative and stay inside"),
        ("Café", "x" * 513, ":5: obligations[0].title must have 1 to 512"),
        ("wf}", "wf}\n  - {id: obl, title: t, workflow: wf}", ":6: obligations[1].id repeats 'obl' from line 5"),
        ("  - {id: a, path: suite.yaml}\n", "  - {}\n" * 101, ":3: suites must be a list of at most 100"),
        ("wf}", "wf", "not valid YAML"),
        ("Café", "x" * 300_000, "over 256 KiB"),
    ],
    ids=range(16),
)
def test_a_mistake_names_file_line_and_key(tmp_path, old, new, message):
    (tmp_path / "link.yaml").symlink_to(__file__)
    with pytest.raises(HajerError, match=r"hajer\.yaml") as caught:
        load(tmp_path, GOOD.replace(old, new))
    assert message in str(caught.value)


def test_a_legacy_encoding_is_named_as_the_cause(tmp_path):
    with pytest.raises(HajerError, match="save it as UTF-8"):
        load(tmp_path, GOOD.encode("cp1252"))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.integers(0, len(GOOD)), st.sampled_from([*"[]{}:-&*!#'\"\0\t\n?|", "!!map ", "!!seq ", "!!str ", "&a ", "null"])
)
def test_any_slip_of_the_hand_is_a_manifest_or_a_clear_error(tmp_path, position, slip):
    with contextlib.suppress(HajerError):
        assert load(tmp_path, GOOD[:position] + slip + GOOD[position:]).path == tmp_path / "hajer.yaml"


def test_a_test_is_located_where_its_entry_starts(tmp_path):
    (suite := tmp_path / "suite.yaml").write_text(
        "tests:\n- assert:\n    - type: a\n  metadata:\n    testCaseId: first # note\n"
        "# - description: Hello, you\n- description: Hello, you\n- {metadata: {testCaseId: third, hajer: {}}}\n"
    )
    places = locate_tests([suite, tmp_path / "absent.csv"])
    assert [
        places[key][0][1] for key in (("testCaseId", "first"), ("description", "Hello, you"), ("testCaseId", "third"))
    ] == [2, 7, 8]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("{tool: a}", " demands nothing"),
        ("{atMost: 1}", ".tool is required"),
        ("{tool: a, atmost: 1}", ".atmost is not a known key"),
        ("{tool: a, atMost: -1}", ".atMost must be a whole number"),
        ("{tool: a, require: 'args.x =='}", ".require is not valid CEL"),
        (
            "{tool: a, require: 'prior.result'}",
            ".require is not valid CEL over args, result, failed: undeclared reference to 'prior",
        ),
        ("{tool: a, after: b, require: 'prior.reslt'}", ".require reads prior.reslt"),
        ("{tool: a, when: '1 + 1', atMost: 0}", ".when must be true or false"),
    ],
)
def test_a_bad_rule_names_its_line(tmp_path, rule, message):
    with pytest.raises(HajerError) as raised:
        load(tmp_path, GOOD.replace("workflow: wf}", f"workflow: wf, rules: [\n    {rule}]}}"))
    assert f":6: obligations[0].rules[0]{message}" in str(raised.value)


def test_merge_keys_follow_yamls_order(tmp_path):
    text = """\
version: 1
obligations:
  - &a {id: a, title: A, workflow: wf, description: first}
  - &b {<<: *a, id: b, title: B, description: null}
  - {id: c, <<: [*b, *a], rules: [&r {tool: refund, atMost: 1}, {<<: *r, tool: cancel}]}
  - &d {<<: [*d, *a], id: d}
"""
    found = load(tmp_path, text).obligations
    assert [one[:4] for one in found[1:]] == [("b", "B", "wf", None), ("c", "B", "wf", None), ("d", "A", "wf", "first")]
    assert [(rule.tool, rule.at_most) for rule in found[2].rules] == [("refund", 1), ("cancel", 1)]
    with pytest.raises(HajerError, match=r":3: obligations\[1\].workflow must be a string"):
        load(tmp_path, text.replace("workflow: wf", "workflow: 5"))
    with pytest.raises(HajerError, match=r":4: obligations\[1\].<< must be a mapping"):
        load(tmp_path, text.replace("<<: *a,", "<<: a,"))


def test_merges_and_aliases_are_never_multiplied_out(tmp_path):
    levels = "".join(f"  - &m{n + 1} {{<<: [*m{n}, *m{n}], id: o{n}}}\n" for n in range(60))
    with pytest.raises(HajerError, match="has over 100 keys and merges"):
        load(tmp_path, "version: 1\nobligations:\n  - &m0 {id: a, title: A, workflow: wf}\n" + levels)
    rule = "&r {" + ", ".join(f"k{n}: 1" for n in range(500)) + "}"
    with pytest.raises(HajerError) as refusal:
        load(tmp_path, f"version: 1\nobligations: [&o {{rules: [{rule}{', *r' * 49}]}}{', *o' * 499}]")
    assert len(str(refusal.value).splitlines()) == 1000
