"""Nothing sensitive leaves a run, and a run leaves nothing behind."""

import shutil
import subprocess

from projects import EXAMPLE, Project, case
from scripted_platform import scripted_platform
from sensitive import EMAIL


def test_ci_summaries_the_response_cache_and_verbose_output_are_free_of_secrets(project, engine_cache):
    project.provider(f"print({EMAIL!r}); return {EMAIL!r}")
    project.suite(
        {
            "description": EMAIL,
            "metadata": {"hajer": {"workflowId": "wf"}},
            "assert": [{"type": "equals", "value": "no"}],
        }
    )
    summary = project.folder / "summary.md"
    run = project.run("--cache", env={"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)})
    assert "::error " in run.out
    stored = [file.read_text() for file in (engine_cache / "responses").rglob("*") if file.is_file()]
    verbose = project.run("--verbose")
    assert "[redacted:EMAIL]" in verbose.err
    for text in (run.out, run.err, summary.read_text(), verbose.out, verbose.err, *stored):
        assert EMAIL not in text
    assert list((verbose.paths[0].parent / "engine" / "logs").iterdir())


def test_the_app_never_sees_the_key_or_another_endpoint(project):
    project.provider("return json.dumps(dict(os.environ)) + prompt", setup="import json, os")
    for name in (".env", "more.env"):
        project.write(name, "HAJER_API_KEY=from-a-file\nHAJER_OTLP_ENDPOINT=http://127.0.0.1:9\nMINE=kept\n")
    sees = [{"type": "not-contains", "value": text} for text in ("HAJER_API_KEY", "from-", '127.0.0.1:9"')]
    mine = [
        {"type": "contains", "value": '"MINE": "kept"'},
        {"type": "trace-span-count", "value": {"pattern": "workflow *", "min": 1}},
    ]
    project.suite(
        case("t", *sees, *mine), prompts=["{{env.HAJER_API_KEY}}."], env={"PROMPTFOO_TRACING_ENABLED": "false"}
    )
    outside = {"HAJER_API_KEY": "from-outside", "HAJER_BASE_URL": "http://127.0.0.1:1"}
    for flags in ([], ["--env-file", "more.env"]):
        assert project.run(*flags, env=outside).outcomes == {"t": "passed"}


def test_a_run_writes_nothing_in_the_project_or_the_home_folder(tmp_path, engine_cache):
    project = Project(shutil.copytree(EXAMPLE, tmp_path / "orders"))
    (tmp_path / "home").mkdir()
    before = sorted(tmp_path.rglob("*"))
    run = project.run(env={"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path / "home")})
    assert (run.code, run.err, len(run.out.splitlines())) == (0, "", 2)
    assert sorted(tmp_path.rglob("*")) == before


def test_the_engine_opens_no_connection_beyond_loopback(project):
    """Node's own diagnostics see every socket. One that is not loopback is recorded and never opened."""
    watcher = project.write(
        "watch.cjs",
        """
        const net = require("node:net");
        const connect = net.Socket.prototype.connect;
        net.Socket.prototype.connect = function (...given) {
          const { host, path } = Array.isArray(given[0]) ? given[0][0] : given[0];
          if (path) return connect.apply(this, given);
          require("node:fs").appendFileSync("hosts", `${host}\\n`);
          return host === "127.0.0.1" ? connect.apply(this, given) : this.destroy();
        };
        """,
    )
    project.provider()
    project.write(
        "hook.mjs",
        "import promptfoo from 'promptfoo';\nexport const beforeAll = () => promptfoo.evaluate({prompts: ['a'], providers: ['echo']}).then(() => {});",
    )
    project.suite(
        case("t", {"type": "contains", "value": "ok"}), extensions=["file://hook.mjs:beforeAll"], sharing=True
    )
    assert project.run(env={"NODE_OPTIONS": f'--require "{watcher}"'}).code == 0
    assert set((project.folder / "hosts").read_text().split()) == {"127.0.0.1"}


def test_git_is_read_before_a_provider_can_change_the_tree_and_uploads_never_change_the_exit_code(project):
    project.provider("open('tracked.txt', 'w').write('changed')")
    project.write("tracked.txt", "as committed")
    project.suite(case("t", {"type": "contains", "value": "ok"}))
    for arguments in ("init -qb trunk", "add .", "-c user.name=t -c user.email=t@example.com commit -qm m"):
        subprocess.run(["git", *arguments.split()], cwd=project.folder, check=True)
    with scripted_platform(403) as platform:
        run = project.run("--upload", env=platform.env)
    assert (run.payload["git"]["branch"], run.payload["git"]["dirty"]) == ("trunk", False)
    assert (run.code, run.out.rpartition("; ")[2], len(run.err.splitlines())) == (0, "upload failed (REFUSED)\n", 1)
    assert project.run("--upload").out.endswith("upload skipped (INERT)\n")


def test_a_secret_var_or_env_file_value_is_hidden_where_it_appears_without_its_name(project):
    project.write(".env", "SERVICE_API_KEY=Zq7dotenv12345")
    project.provider("return context['vars']['password'] + ' ' + __import__('os').environ['SERVICE_API_KEY']")
    project.suite(case(EMAIL, {"type": "not-contains", "value": "{{password}}"}, password="Zq7varPW99"))
    run = project.run("--verbose")
    assert (run.code, run.codes) == (100, ["W_SENSITIVE_ID"])
    assert "Zq7" not in run.out + run.err + run.paths[0].read_text()
