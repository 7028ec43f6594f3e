"""js/extension gives the same merge and the same errors on promptfoo as published."""

import json
import subprocess

import pytest

from plain import plain_command, plain_environment
from projects import case

ECHOES = "import json\ndef call_api(prompt, options, context):\n    return {'output': json.dumps(context['test']['metadata'].get('hajer'), sort_keys=True)}"
IS_JSON = {"type": "is-json"}


@pytest.fixture
def both(project, tmp_path):
    """Runs one config, which names the extension, under Hajer and on promptfoo as published."""

    def run(*tests, **keys):
        project.write("provider.py", ECHOES)
        project.suite(*tests, extensions=[f"file://{project.run('--print-extension').out.strip()}:beforeAll"], **keys)
        command = plain_command("eval", "--no-cache", "--no-table", "-o", "plain.jsonl")
        environment = plain_environment(tmp_path / "plain", 9)
        return project.run(), subprocess.run(
            command, cwd=project.folder, env=environment, capture_output=True, text=True
        )

    return run


def test_the_merge_is_the_same(project, both):
    scenario = {
        "config": [{"metadata": {"hajer": {"generatedBy": name}}} for name in "ab"],
        "tests": [case("scenario", hajer={"componentIds": [" c "]})],
    }
    ours, plain = both(
        case("own", hajer={"obligationIds": ["o2"]}),
        {"description": "No id", "metadata": {"hajer.workflowId": "from a column"}},
        scenarios=[scenario],
        defaultTest={"assert": [IS_JSON], "metadata": {"hajer": {"workflowId": "wf", "obligationIds": ["o1"]}}},
    )
    rows = sorted(map(json.loads, (project.folder / "plain.jsonl").open()), key=lambda row: row["testIdx"])
    assert (ours.code, plain.returncode) == (0, 0)
    assert [row["response"]["output"] for row in rows] == [result["output"] for result in ours.results] == [
        '{"obligationIds": ["o2"], "workflowId": "wf"}',
        '{"obligationIds": ["o1"], "workflowId": "from a column"}',
        '{"componentIds": ["c"], "generatedBy": "a", "obligationIds": ["o1"], "workflowId": "wf"}',
        '{"componentIds": ["c"], "generatedBy": "b", "obligationIds": ["o1"], "workflowId": "wf"}',
    ]  # fmt: skip
    assert "W_NO_TEST_CASE_ID" in ours.err.splitlines()[0]
    assert ours.err.splitlines()[0] in plain.stderr.splitlines()


def test_the_errors_and_the_exit_code_are_the_same(project, both):
    project.write("hajer.yaml", "version: 1\nobligations: [{id: obl_a, title: A, workflow: wf}]")
    ours, plain = both(
        {"metadata": {"testCaseId": "t1", "hajer": {"workflowID": "wf"}}},
        {"description": "Named so", "metadata": {"hajer": "wf"}},
        case("t3", IS_JSON, hajer={"obligationIds": ["obl_a", "obl_b"]}),
    )
    assert (ours.code, len(ours.err.splitlines())) == (2, 4)
    assert (plain.returncode, plain.stderr) == (2, ours.err)
