import json

from scripted_platform import scripted_platform


def findings(done):
    return {check["check"]: check for check in json.loads(done.stdout)["checks"]}


def test_a_healthy_set_up_passes_and_the_platform_is_contacted_only_when_asked(hajer, engine_cache):
    with scripted_platform(200) as platform:
        offline = hajer("doctor", env=platform.env)
        assert (offline.returncode, platform.requests) == (0, [])
        online = hajer("doctor", "--online", "--json", env=platform.env)
    assert [findings(online)[name]["status"] for name in ("node", "engine", "credentials", "platform")] == ["ok"] * 4
    assert platform.env["HAJER_API_KEY"] not in offline.stdout + online.stdout


def test_each_problem_comes_with_its_fix(hajer, tmp_path):
    (tmp_path / "hajer.yaml").write_text("version: 2")
    environment = {
        "HAJER_EVAL_NODE": str(tmp_path / "absent"),
        "HAJER_EVAL_SPANS_MAX": "0",
        "HAJER_API_KEY": "secret-key",
    }
    done = hajer("doctor", "--json", env=environment)
    failed = {name for name, check in findings(done).items() if check["status"] == "fail" and check["fix"]}
    assert (done.returncode, failed) == (1, {"settings", "node", "manifest", "credentials"})
    assert findings(done)["engine"]["status"] == "note"
    assert "secret-key" not in done.stdout


def test_a_refused_key_fails_the_online_check(hajer):
    with scripted_platform(401) as platform:
        done = hajer("doctor", "--online", "--json", env=platform.env)
    assert (done.returncode, findings(done)["platform"]["status"]) == (1, "fail")
    assert "401" in findings(done)["platform"]["detail"]
