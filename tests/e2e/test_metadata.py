"""metadata.hajer through the real engine. Its rules are tested one by one in tests/js."""

from projects import CANCELS, case

OK = {"type": "contains", "value": "ok"}
MARKS_CALL = "open('called', 'w').close()"
MANIFEST = """
version: 1
obligations:
  - {id: obl_a, title: A, workflow: wf}
  - {id: obl_b, title: B, workflow: wf}
"""


def test_inheritance_is_per_key_and_reaches_the_provider_and_the_payload(project):
    project.provider("return __import__('json').dumps(context['test']['metadata'].get('hajer'))")
    project.write(
        "promptfooconfig.yaml",
        """
        prompts: [hi]
        providers: [file://provider.py]
        defaultTest:
          assert: [{type: is-json}]
          metadata: {hajer: {workflowId: " wf ", obligationIds: [obl_a]}}
        tests:
          - metadata:
              testCaseId: all_keys
              hajer:
                obligationIds: [" obl_b "]
                componentIds: [cmp]
                sourceTraceIds: [3f2a9c0d1e7b4c55a8e2f61b0c9d4e7a]
                generatedBy: team
                provenance: {ticket: T-1}
          - metadata: {testCaseId: other_workflow, hajer: {workflowId: wf_other}}
          - metadata: {testCaseId: inherits}
          - metadata: {testCaseId: null_is_absent, hajer: }
        """,
    )
    results = project.run().by_id
    keys = ("workflowId", "obligationIds", "componentIds", "sourceTraceIds", "generatedBy", "provenance")
    assert [results["all_keys"][key] for key in keys] == [
        *("wf", ["obl_b"], ["cmp"], ["3f2a9c0d1e7b4c55a8e2f61b0c9d4e7a"], "team", {"ticket": "T-1"})
    ]
    assert results["other_workflow"]["output"] == '{"workflowId": "wf_other", "obligationIds": ["obl_a"]}'
    for id in ("inherits", "null_is_absent"):
        assert (results[id]["workflowId"], results[id]["obligationIds"]) == ("wf", ["obl_a"])
    assert {result["correlation"] for result in results.values()} == {"platform"}


def test_every_error_is_printed_at_once_before_any_provider_call(project):
    project.provider(MARKS_CALL)
    project.write("hajer.yaml", MANIFEST)
    project.suite(
        {"metadata": {"testCaseId": "t1", "hajer": {"workflowID": "wf"}}},
        {"description": "Named so", "metadata": {"hajer": "wf"}},
        case("t3", OK, hajer={"obligationIds": ["obl_c"]}),
        case("t4") | {"asserts": [OK]},
        case("t5") | {"assertions": [OK]},
        case("fine", OK),
    )
    run = project.run()
    lines = run.err.splitlines()
    assert lines[:2] == [
        'hajer eval: error [E_HAJER_INVALID] test #0 "t1": metadata.hajer.workflowId is required',
        'hajer eval: error [E_HAJER_INVALID] test #0 "t1": metadata.hajer.workflowID is not a known key; the keys are'
        " workflowId, obligationIds, componentIds, sourceTraceIds, generatedBy, provenance, stubs",
    ]
    assert [line.partition('":')[0] for line in lines[2:]] == [
        'hajer eval: error [E_HAJER_NOT_OBJECT] test #1 "Named so',
        'hajer eval: error [E_OBLIGATION_UNDECLARED] test #2 "t3',
        'hajer eval: error [E_HAJER_INVALID] test #3 "t4',
        'hajer eval: error [E_HAJER_INVALID] test #4 "t5',
    ]
    assert (run.code, run.payload["status"], run.payload["engineExitCode"]) == (2, "aborted", 2)
    assert not (project.folder / "called").exists()


def test_a_default_without_a_workflow_fails_every_test_that_sets_none(project):
    project.provider()
    project.suite(case("a", OK), case("b", OK, hajer=False), defaultTest={"metadata": {"hajer": {"generatedBy": "x"}}})
    run = project.run()
    assert run.err == 'hajer eval: error [E_HAJER_INVALID] test #1 "b": metadata.hajer.workflowId is required\n'
    assert run.code == 2


def test_doubtful_tests_run_with_a_coded_warning(project):
    project.provider()
    project.suite(
        {"vars": {"q": "ordinary"}, "metadata": {"hajer": None}},
        case("twice", OK),
        {"description": "No id", "metadata": {"hajer": {"workflowId": "wf"}}, "assert": [OK]},
        case("twice", OK),
        case("unchecked"),
        case("elsewhere", OK, hajer={"workflowId": "wf_gone", "componentIds": ["cmp_gone"]}),
    )
    run = project.run()
    assert run.code == 0
    assert run.codes == [
        *("W_NO_TEST_CASE_ID", "W_DUPLICATE_TEST_CASE_ID", "W_NO_ASSERTIONS"),
        *("W_WORKFLOW_NEVER_RAN", "W_COMPONENT_NEVER_RAN"),
    ]
    assert run.err.splitlines() == [f"hajer eval: warning {warning}" for warning in run.payload["warnings"]]
    assert run.err.splitlines()[0] == (
        'hajer eval: warning [W_NO_TEST_CASE_ID] test #2 "No id" (workflowId=wf): no metadata.testCaseId; correlation'
        " falls back to the test's position, which moves when tests are reordered; add metadata.testCaseId"
    )
    assert [(run.by_id[id]["correlation"]) for id in ("0-0", "2-0")] == ["none", "platform"]


def test_filters_match_any_obligation_and_the_workflow_too(project):
    project.provider()
    project.suite(
        case("a", OK, hajer={"obligationIds": ["obl_a"]}),
        case("b", OK, hajer={"obligationIds": ["obl_b"]}),
        case("b_elsewhere", OK, hajer={"workflowId": "wf2", "obligationIds": ["obl_b"]}),
        case("none", OK),
        case("ordinary", OK, hajer=False),
    )
    run = project.run("--workflow", "wf", "--obligation", "obl_a", "--obligation", "obl_b")
    assert list(run.by_id) == ["a", "b"]
    assert run.payload["filters"] == {"workflowId": "wf", "obligationIds": ["obl_a", "obl_b"]}
    nothing = project.run("--workflow", "wf3")
    assert (nothing.code, nothing.payloads) == (2, [])
    assert "no test matches" in nothing.err


def test_scenarios_files_and_hooks_get_the_same_merge_and_filter(project):
    project.provider("cancel_order()")
    project.write("default.yaml", {"metadata": {"hajer": {"workflowId": "wf", "generatedBy": "default"}}})
    project.write("more.yaml", [{"metadata": {"testCaseId": "file", "hajer": {"obligationIds": ["o"]}}, "vars": {}}])
    project.write(
        "hook.py",
        """
        def beforeAll(context, *_):
            added = {"metadata": {"testCaseId": "hook", "hajer": {"obligationIds": [" o"]}}}
            context["suite"]["tests"] += [added, {"metadata": {"testCaseId": "filtered_out"}}]
            return context
        """,
    )
    scenario = {
        "config": [{"metadata": {"hajer": {"generatedBy": "config", "obligationIds": ["o"]}}, "assert": [CANCELS]}],
        "tests": [{"vars": {"q": 1}, "metadata": {"testCaseId": "scenario", "hajer": {"sourceTraceIds": ["s"]}}}],
    }
    project.suite(
        "file://more.yaml",
        defaultTest="file://default.yaml",
        scenarios=[scenario],
        extensions=["file://hook.py:beforeAll"],
    )
    run = project.run("--obligation", "o")
    seen = {id: (each["workflowId"], each["generatedBy"], each["sourceTraceIds"]) for id, each in run.by_id.items()}
    assert seen == {"file": ("wf", "default", []), "hook": ("wf", "default", []), "scenario": ("wf", "config", ["s"])}
    assert run.code == 0


def test_csv_columns_fold_into_the_metadata_however_the_file_was_saved(project):
    project.provider("return prompt")
    rows = [
        "q,__expected,__metadata:testCaseId,__metadata:hajer.workflowId,__metadata:hajer.obligationIds[],"
        "__metadata:hajer.provenance.ticket",
        'café,café,first,wf,"obl_a, obl_b",T-1',
        "thé,nope,second,wf,,",
    ]
    project.write("tests.csv", "\r\n".join([*rows, ""]).encode("utf-8-sig"))
    project.suite(tests="file://tests.csv")
    run = project.run()
    assert run.outcomes == {"first": "passed", "second": "failed"}
    assert (run.by_id["first"]["obligationIds"], run.by_id["first"]["provenance"]) == (
        ["obl_a", "obl_b"],
        {"ticket": "T-1"},
    )
    assert "tests.csv:3" in run.out


def test_long_and_numeric_ids_arrive_intact_whatever_the_provider_returns(project):
    project.write(
        "provider.py",
        """
        import hajer, hajer.evals

        @hajer.evals.provider
        def call_api(prompt, options, context):
            with hajer.workflow("w" * 128):
                return {"output": "ok", "metadata": {"hajer": {"workflowId": "forged"}, "testCaseId": "forged"}}
        """,
    )
    long = {"workflowId": "w" * 128, "obligationIds": ["a1" * 64]}
    project.suite(*(case(id, OK, hajer=long) for id in (42, 0, "x9" * 64)))
    run = project.run()
    assert list(run.by_id) == ["42", "0", "x9" * 64]
    for id, result in run.by_id.items():
        assert (result["workflowId"], result["obligationIds"]) == ("w" * 128, ["a1" * 64])
        assert result["spans"][0]["attributes"]["hajer.eval.test_case.id"] == id


def test_several_configs_share_equal_defaults_and_refuse_different_ones(project):
    project.provider()
    for name, workflow in (("a", "wf"), ("b", "wf"), ("c", "wf2")):
        default = {"metadata": {"hajer": {"workflowId": workflow}}}
        project.suite(case(name, OK, hajer=False), name=f"{name}.yaml", defaultTest=default)
    run = project.run("-c", "a.yaml", "b.yaml")
    assert [(each["testCaseId"], each["workflowId"]) for each in run.results] == [("a", "wf"), ("b", "wf")]
    assert run.payload["config"] == {
        "path": "a.yaml, b.yaml",
        "description": None,
        "providerIds": ["python:provider.py:default"],
    }
    refused = project.run("-c", "a.yaml", "-c", "c.yaml")
    assert refused.code == 2
    assert "different defaultTest.metadata.hajer" in refused.err


def test_a_run_of_zero_tests_never_passes(project):
    project.provider()
    project.write("empty.csv", "q,__expected\n")
    for keys in (
        {"tests": []},
        {"tests": None},
        {"scenarios": []},
        {"tests": "file://empty.csv", "defaultTest": {"assert": [OK]}},
    ):
        project.suite(**keys)
        run = project.run()
        assert run.code in (2, 5), (keys, run)
    project.suite(case("a", OK) | {"description": "a"})
    assert project.run("--filter-pattern", "nothing").code == 2
    project.suite(tests=None, defaultTest={"assert": [OK]})
    assert project.run().outcomes == {"0-0": "passed"}
