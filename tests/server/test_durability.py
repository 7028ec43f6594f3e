import contextlib
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
from sqlalchemy import func, select

from factories import make_result
from hajer.payload.encode import encode
from hajer.server.tables import run_contents, runs
from server.platform_process import Server, make_git, make_run


def test_twenty_simultaneous_uploads_to_two_processes_store_one_run(server, team):
    body, start = encode(make_run([make_result(f"t{number}") for number in range(50)])), threading.Barrier(20)

    def upload(url):
        start.wait()
        return team.http.post(f"{url}{team.api}/eval-runs", content=body).status_code

    with Server(server.database_url) as second, ThreadPoolExecutor(20) as pool:
        assert sorted(pool.map(upload, [server.url, second.url] * 10)) == [200] * 19 + [201]
    assert len(team.runs()) == 1


def test_of_simultaneous_different_payloads_the_acknowledged_one_is_kept(team):
    run = make_run()
    rivals = [run | {"warnings": [str(number)]} for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        answers = [response.status_code for response in pool.map(team.post, rivals)]
    assert sorted(answers) == [201] + [409] * 7
    assert team.http.get(f"{team.api}/eval-runs/{run['runId']}").json() == rivals[answers.index(201)]


def test_a_run_that_arrives_during_a_link_is_attached(server):
    team = server.team()
    with ThreadPoolExecutor(5) as pool:
        for number in range(10):
            git = make_git(repository=f"acme/app{number}")
            uploads = [pool.submit(team.upload, make_run(git=git)) for _ in range(4)]
            uploads[0].result()
            team.link(f"acme/app{number}")
    assert [run["onDefaultBranch"] for run in team.runs()] == [True] * 40


def test_a_killed_server_loses_no_acknowledged_run_and_leaves_no_partial_one(new_url):
    url, sent, acknowledged = new_url(), {}, []

    def upload_until_killed(team, enough):
        with contextlib.suppress(httpx.TransportError):
            for number in itertools.count():
                run = make_run([make_result(f"t{row}", obligationIds=[f"obl_{row}"]) for row in range(60)])
                sent[run["runId"]] = encode(run)
                acknowledged.append(team.upload(sent[run["runId"]])["runId"])
                if number == 2:
                    enough.set()

    for _ in range(2):
        with Server(url) as server, ThreadPoolExecutor(8) as pool:
            team, enough = server.team("acme"), threading.Event()
            uploaders = [pool.submit(upload_until_killed, team, enough) for _ in range(8)]
            enough.wait(60)
            server.process.kill()
            assert [uploader.result() for uploader in uploaders] == [None] * 8

    with Server(url) as server:
        team = server.team("acme")
        stored = {run["runId"] for run in team.runs()}
        assert acknowledged and set(acknowledged) <= stored <= set(sent) != set(acknowledged)
        for run_id in stored:
            assert team.http.get(f"{team.api}/eval-runs/{run_id}").content == sent[run_id]
        for run_id in set(sent) - set(acknowledged):
            assert team.post(sent[run_id]).status_code == (200 if run_id in stored else 201)
        with server.database.reading() as connection:
            counts = [connection.scalar(select(func.count()).select_from(table)) for table in (runs, run_contents)]
        assert counts == [len(sent)] * 2


def test_a_write_that_fails_halfway_stores_nothing_and_can_be_retried(server, team):
    run = make_run()
    with server.database.writing() as connection:
        connection.exec_driver_sql("ALTER TABLE sightings RENAME TO away")
    try:
        assert team.post(run).status_code == 503
    finally:
        with server.database.writing() as connection:
            connection.exec_driver_sql("ALTER TABLE away RENAME TO sightings")
    assert team.runs() == []
    assert team.post(run).status_code == 201
