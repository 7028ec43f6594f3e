import json

from factories import make_payload
from hajer.files import write_atomically
from hajer.payload.encode import encode
from hajer.project.runs import payload_path
from hajer.settings import load_settings
from scripted_platform import reply, scripted_platform


def written(path):
    payload = make_payload()
    write_atomically(path, encode(payload))
    return payload


def test_a_kept_run_is_sent_by_its_id_byte_for_byte(hajer):
    payload = make_payload()
    path = payload_path(load_settings(), payload["runId"])
    write_atomically(path, encode(payload))
    with scripted_platform(201) as server:
        done = hajer("upload", payload["runId"], env=server.env)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == f"hajer upload: run {payload['runId']}; payload {path}; uploaded\n"
    assert [request.body for request in server.requests] == [path.read_bytes()]


def test_a_file_that_an_editor_reformatted_is_sent_in_its_original_form(hajer, tmp_path):
    payload = make_payload()
    (tmp_path / "résumé.json").write_text(json.dumps(payload, indent=2), encoding="utf-8-sig", newline="\r\n")
    with scripted_platform(201) as server:
        assert hajer("upload", "résumé.json", env=server.env).returncode == 0
    assert server.requests[0].body == encode(payload)


def test_a_refusal_exits_1_and_says_why(hajer, tmp_path):
    written(tmp_path / "a.json")
    with scripted_platform(reply(403, b'{"error": "wrong team"}')) as server:
        done = hajer("upload", "a.json", env=server.env)
    assert done.returncode == 1
    assert done.stdout.endswith("; failed (REFUSED)\n")
    assert "403 (wrong team)" in done.stderr and done.stderr.count("\n") == 1


def test_every_run_of_a_folder_is_tried_and_reported_as_json(hajer, tmp_path):
    ids = [written(tmp_path / "out" / name)["runId"] for name in ("a.json", "b.json")]
    with scripted_platform(400, 201) as server:
        done = hajer("upload", "out", "--json", env=server.env)
    assert done.returncode == 1
    uploads = [(each["runId"], each["outcome"], each["ok"]) for each in json.loads(done.stdout)["uploads"]]
    assert uploads == [(ids[0], "failed (REFUSED)", False), (ids[1], "uploaded", True)]


def test_a_file_that_is_no_payload_is_never_sent_and_holds_back_no_other(hajer, tmp_path):
    payload = written(tmp_path / "out" / "b.json")
    (tmp_path / "out" / "a.json").write_text('{"private": 1}')
    with scripted_platform(201) as server:
        done = hajer("upload", "out", env=server.env)
    assert done.returncode == 2
    assert "a.json is not a readable Hajer payload" in done.stderr
    assert [request.body for request in server.requests] == [encode(payload)]


def test_missing_credentials_and_unknown_runs_exit_2(hajer, tmp_path):
    written(tmp_path / "a.json")
    with scripted_platform(201) as server:
        keyless = hajer("upload", "a.json", env=server.env | {"HAJER_API_KEY": ""})
        unknown = hajer("upload", "evalrun_ff", env=server.env)
        empty = hajer("upload", "", env=server.env)
    assert [done.returncode for done in (keyless, unknown, empty)] == [2, 2, 2]
    assert "HAJER_API_KEY is not set" in keyless.stderr and "hajer runs" in unknown.stderr
    assert server.requests == []
