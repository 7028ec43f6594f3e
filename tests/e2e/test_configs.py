"""promptfoo's own features keep their meaning on the tuned engine, those that load lazily too."""

import io
import json
import sys
import zipfile

import pytest

from model_servers import model_server
from projects import CANCELS, NEVER_CANCELS, Project, case, free_port

OK = {"type": "contains", "value": "ok"}


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("c.js", "module.exports = %s;"),
        ("c.mjs", "export default %s;"),
        ("c.ts", "enum E { A }\nconst c: object = %s;\nexport default c;"),
    ],
)
def test_script_configs_and_map_form_prompts(project, name, source):
    project.provider("cancel_order(); return prompt")
    config = {
        "prompts": {"file://p.txt": "from a file"},
        "providers": ["file://provider.py"],
        "tests": [case("t", CANCELS)],
    }
    project.write("p.txt", "Say {{q}}")
    project.write(name, source % json.dumps(config))
    (result,) = project.run("-c", name).results
    assert (result["outcome"], result["output"]) == ("passed", "Say t")


def test_a_suites_own_hooks_run_and_can_import_promptfoo(project):
    project.provider("return prompt")
    project.write(
        "hooks.mjs",
        """
        import { appendFileSync } from "node:fs";
        import { createRequire } from "node:module";
        import promptfoo from "promptfoo";
        export function hook(name, context) {
          const loaded = [promptfoo, createRequire(import.meta.url)("promptfoo")].map((each) => typeof each.evaluate);
          appendFileSync("hooks.log", `${name} ${loaded} ${context.results?.map((row) => row.success) ?? ""}\\n`);
          if (name === "beforeEach") return { test: { ...context.test, vars: { q: "ok, from the hook" } } };
        }
        """,
    )
    project.suite(case("t", OK), extensions=["file://hooks.mjs:hook"])
    assert project.run().results[0]["output"] == "ok, from the hook"
    assert (project.folder / "hooks.log").read_text().split() == [
        *(
            word
            for name in ("beforeAll", "beforeEach", "afterEach", "afterAll")
            for word in (name, "function,function")
        ),
        "true",
    ]


def test_after_all_runs_for_a_check_and_aborts_a_run_when_it_fails(project):
    project.provider()
    project.write("hooks.py", "def afterAll(*_):\n    open('cleaned', 'w')\n    raise ValueError('teardown broke')")
    project.suite(case("t", OK), extensions=["file://hooks.py:afterAll"])
    assert project.run("--check").code == 0
    assert (project.folder / "cleaned").exists()
    run = project.run()
    assert (run.code, run.payload["status"], run.outcomes) == (5, "aborted", {"t": "passed"})
    assert "teardown broke" in run.err


def test_per_test_providers_sets_and_comparisons(project):
    project.provider("find_order(); return 'ok, short'")
    project.write(
        "other.py",
        "import hajer.evals, provider\ncall_api = hajer.evals.provider(lambda *_: {'output': provider.cancel_order()})",
    )
    either = {"type": "assert-set", "threshold": 0.5, "metric": "either", "assert": [OK, CANCELS]}
    project.suite(
        case("own", NEVER_CANCELS) | {"provider": "file://other.py", "providers": ["app"]},
        case("set", either) | {"providers": ["app"]},
        case("best", {"type": "javascript", "value": "output.length / 10"}, {"type": "max-score"}),
        providers=[{"id": "file://provider.py", "label": "app"}, "echo"],
    )
    run = project.run()
    assert [(each["testCaseId"], each["outcome"]) for each in run.results] == [
        *(("own", "failed"), ("set", "passed"), ("best", "passed"), ("best", "failed"))
    ]
    assert "other.py" in run.results[0]["provider"]["id"]
    assert str(project.folder) not in run.results[0]["provider"]["id"]
    assert [(each["type"], each["metric"], each["passed"]) for each in run.results[1]["assertions"]] == [
        *(("assert-set", "either", True), ("contains", None, True), ("trajectory:tool-used", None, False))
    ]


def test_output_files_are_written_and_no_suite_overwrites_anothers(project):
    project.provider("cancel_order()")
    project.write("hajer.yaml", {"version": 1, "suites": [{"id": id, "path": f"{id}.yaml"} for id in "ab"]})
    for id in "ab":
        project.suite(case(id, OK), name=f"{id}.yaml", outputPath="own.json")

    def written(name):
        document = json.loads((project.folder / name).read_text())
        assert "execute_tool cancel_order" in [span["name"] for span in document["traces"][0]["spans"]]
        return [row["vars"]["q"] for row in document["results"]["results"]]

    assert project.run().code == 0
    assert (written("own.json"), written("own.b.json")) == (["a"], ["b"])
    assert project.run("-o", "out.json", "out.html", "out.csv", "out.jsonl").code == 0
    assert (written("out.a.json"), written("out.b.json")) == (["a"], ["b"])
    assert len(list(project.folder.glob("out.*"))) == 8


def test_the_tracing_block_redacts_attributes_before_grading(project):
    project.provider("cancel_order('private-order')")
    tracing = {
        "enabled": True,
        "otlp": {"http": {"enabled": True, "port": free_port(), "redactAttributes": ["Arguments"]}},
    }
    sees = {"type": "javascript", "value": "JSON.stringify(context.trace).includes('[REDACTED]')"}
    project.suite(case("t", CANCELS, sees), tracing=tracing)
    run = project.run()
    assert run.code == 0
    assert "private-order" not in run.paths[0].read_text()


def test_a_javascript_providers_own_spans_are_graded(project):
    project.list_tools("cancel_order")
    project.write(
        "provider.mjs",
        """
        import { trace } from "@opentelemetry/api";
        export default class {
          id() { return "js"; }
          async callApi(prompt) {
            trace.getTracer("app").startSpan("tool", { attributes: { "tool.name": prompt } }).end();
            return { output: "ok" };
          }
        }
        """,
    )
    project.suite(
        case("cancel_order", NEVER_CANCELS), case("find_order", NEVER_CANCELS), providers=["file://provider.mjs"]
    )
    run = project.run()
    assert [(each["outcome"], each["spanSummary"]["toolNames"]) for each in run.results] == [
        *(("failed", ["cancel_order"]), ("passed", ["find_order"]))
    ]


def test_an_exec_provider_can_bind(project):
    project.provider("cancel_order()", setup="import json, sys")
    with (project.folder / "provider.py").open("a") as script:
        script.write("print(call_api(sys.argv[1], {}, json.loads(sys.argv[3]))['output'])")
    project.suite(case("t", CANCELS), providers=[f'exec: "{sys.executable}" provider.py'])
    assert project.run().outcomes == {"t": "passed"}


def test_proxy_variables_reach_providers_and_never_carry_spans(project):
    project.provider("cancel_order(); return __import__('os').environ['HTTP_PROXY']")
    with model_server("ok") as proxy:
        address = proxy.openai_url.removesuffix("/v1")
        project.suite(case("t", CANCELS, {"type": "equals", "value": address}))
        run = project.run(env=dict.fromkeys(("HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "ALL_PROXY"), address))
    assert (run.code, proxy.requests) == (0, [])


def spreadsheet(*rows):
    main, relations = (
        "http://schemas.openxmlformats.org/spreadsheetml/2006/main",
        "http://schemas.openxmlformats.org/officeDocument/2006/relationships",
    )
    cells = "".join(
        f'<row r="{number}">'
        + "".join(
            f'<c r="{"ABCD"[column]}{number}" t="inlineStr"><is><t>{text}</t></is></c>'
            for column, text in enumerate(row)
        )
        + "</row>"
        for number, row in enumerate(rows, 1)
    )
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(
            "xl/workbook.xml",
            f'<workbook xmlns="{main}" xmlns:r="{relations}"><sheets><sheet name="S" sheetId="1" r:id="a"/></sheets></workbook>',
        )
        archive.writestr(
            "xl/_rels/workbook.xml.rels",
            f'<Relationships><Relationship Id="a" Type="{relations}/worksheet" Target="worksheets/sheet1.xml"/></Relationships>',
        )
        archive.writestr(
            "xl/worksheets/sheet1.xml", f'<worksheet xmlns="{main}"><sheetData>{cells}</sheetData></worksheet>'
        )
    return content.getvalue()


def test_xlsx_tests_and_sql_assertions(project):
    rows = [
        ("q", "__expected", "__metadata:testCaseId"),
        ("SELECT a FROM b", "is-sql", "sql"),
        ("hello there you", "is-sql", "prose"),
    ]
    project.write("tests.xlsx", spreadsheet(*rows))
    project.suite(providers=["echo"], tests="file://tests.xlsx")
    assert project.run().outcomes == {"sql": "passed", "prose": "failed"}


def test_a_binary_output_is_stored_by_the_engine_and_graded(project):
    project.provider("return 'data:image/png;base64,' + 'QUJD' * 2000")
    project.suite(case("t", {"type": "javascript", "value": "output.length > 0"}))
    run = project.run()
    assert (run.code, run.err) == (0, "")


def test_the_engines_exit_code_settings_do_not_change_the_status(project):
    project.provider()
    project.suite(case("good", OK), case("bad", CANCELS))
    run = project.run(env={"PROMPTFOO_PASS_RATE_THRESHOLD": "50"})
    assert (run.code, run.payload["engineExitCode"], run.payload["status"]) == (0, 0, "failed")


def test_the_response_cache_is_off_unless_asked_for(project):
    with model_server("ok") as server:
        provider = {"id": "openai:chat:m", "config": {"apiBaseUrl": server.openai_url, "apiKey": "test"}}
        project.suite(case("t", OK, hajer=False), providers=[provider])
        counts = [(project.run(*flags).code, len(server.requests)) for flags in ([], [], ["--cache"], ["--cache"])]
    assert counts == [(0, 1), (0, 2), (0, 3), (0, 3)]


def test_a_folder_whose_name_looks_like_a_pattern_runs_its_own_files(tmp_path, engine_cache):
    for name in ("app[1]", "app1"):
        project = Project(tmp_path / name)
        project.write("p.txt", name)
        project.write("cases/a.yaml", [case(name, hajer=False)])
        project.suite(providers=["echo"], prompts=["file://p.txt"], tests="file://cases/*.yaml")
    (result,) = Project(tmp_path / "app[1]").run().results
    assert (result["testCaseId"], result["output"]) == ("app[1]", "app[1]")


def test_blank_csv_rows_are_no_tests_and_a_misread_csv_is_named(project):
    project.suite(providers=["echo"], tests="file://tests.csv")
    project.write("tests.csv", b"q,__expected\r\na,a\n\n,\r\nb,c\n\n")
    assert project.run().outcomes == {"0-0": "passed", "1-0": "failed"}
    for misread in ("q;__expected\na;b", "q\t__expected\na\tb", "q,__EXPECTED\na,b", "Title,\nq,__expected\na,b"):
        project.write("tests.csv", misread)
        run = project.run()
        assert (run.code, "E_COLUMN_MISREAD" in run.err) == (2, True)
    project.write("tests.csv", "q,expected\na,a\n")
    assert project.run().codes == ["W_NO_ASSERTIONS"]
    project.write("tests.csv", "q;__expected\na,b;a\n")
    assert "save tests.csv with commas" in project.run().err


def test_the_projects_env_file_counts_from_any_folder_and_may_choose_the_python(project):
    python = project.write("python", f'#!/bin/sh\nCHOSEN=chosen exec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    project.write(".env", f"PROMPTFOO_PYTHON={python}")
    project.provider("return __import__('os').environ['CHOSEN']")
    project.suite(case("t"), name="evals/s.yaml", providers=["file://../provider.py"])
    project.write("hajer.yaml", {"version": 1, "suites": [{"id": "s", "path": "evals/s.yaml"}]})
    assert project.run("-o", "out.json", "--payload-out", "new/", cwd="evals").results[0]["output"] == "chosen"
    assert [(project.folder / "evals" / name).exists() for name in ("out.json", "new/s.json")] == [True, True]


def test_a_provider_for_each_test_does_not_keep_a_process_for_each(project):
    project.provider("return str(len(psutil.Process().parent().children()))", setup="import psutil")
    project.suite(*(case(f"t{number}") | {"provider": "file://provider.py"} for number in range(24)))
    assert max(int(result["output"]) for result in project.run("-j", 2).results) < 22
