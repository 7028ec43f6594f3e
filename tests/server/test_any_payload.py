"""Whatever version 1 allows is stored, fetched back unchanged, and shown."""

import json
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from factories import make_result, make_span
from hajer.payload.model import Payload
from hajer.payload.shapes import shape_of
from server.platform_process import make_git, make_run

TEXTS = ["", "a", "\0", "\ud800", "é\u202e😀", "<script>alert(1)</script>", "'\"%_\\", "0-0", "x" * 20_000]
INTEGERS = [0, 1, -1, 2**31, 2**63 - 1, -(2**63)]
FLOATS = [0, 0.5, -1, 5e-324, 9e307, -9e307, 10**300]


def values(shape):
    if shape.fields:
        found = st.fixed_dictionaries({key: values(field) for key, field in shape.fields.items()})
    elif shape.item:
        found = st.lists(values(shape.item), max_size=3)
    elif shape.kind is dict:
        keys = st.sampled_from([*TEXTS, "gen_ai.tool.name", "gen_ai.tool.call.arguments", "error.type"])
        found = st.dictionaries(keys, st.sampled_from([*TEXTS, *INTEGERS, None, [{}], {"a": [1.5]}]), max_size=3)
    else:
        found = st.sampled_from(
            shape.choices or {str: TEXTS, int: INTEGERS, float: FLOATS, bool: [True, False]}[shape.kind]
        )
    return st.none() | found if shape.nullable else found


def stores_and_shows(team, body):
    stored = team.upload(body)
    assert team.http.get(f"{team.api}/eval-runs/{stored['runId']}").content == body
    assert team.post(body + b" ").status_code == 200
    for path in ("/", "/runs", "/repos/acme/shop/tests?branches=all", f"{stored['path']}?test=&id="):
        assert "\0" not in team.page(path)


def test_generated_payloads(server):
    @settings(max_examples=25)
    @given(values(shape_of(Payload)), st.lists(values(shape_of(Payload).fields["results"].item), max_size=2))
    def check(payload, other_results):
        team = server.team()
        team.link()
        plain = make_run(suiteId=payload["suiteId"], config=payload["config"])
        team.upload(plain | {"results": payload["results"][::-1] + other_results})
        git = payload["git"] and payload["git"] | {"remoteUrl": plain["git"]["remoteUrl"]}
        keys = {"runId": make_run()["runId"], "createdAt": plain["createdAt"], "git": git}
        stores_and_shows(team, json.dumps(payload | keys).encode())

    check()


@pytest.mark.parametrize("created", ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59.9999999999+00:00"])
def test_no_results_at_any_date(team, created):
    stores_and_shows(team, json.dumps(make_run([], createdAt=created)).encode())


def test_costs_that_add_up_to_infinity(team):
    run = make_run([make_result(f"t{number}") for number in range(3)])
    stores_and_shows(team, json.dumps(run | {"results": [row | {"cost": 9e307} for row in run["results"]]}).encode())


def test_left_out_keys_and_a_byte_order_mark(team):
    run = make_run(git=make_git(prNumber=1))
    del run["warnings"], run["suiteId"], run["git"]["ci"]["baseRef"], run["results"][0]["spans"]
    stores_and_shows(team, json.dumps(run).encode("utf-8-sig"))


def test_a_trimmed_payload(team):
    run = make_run([make_result(spans=[make_span()], output="o" * 5000)])
    stores_and_shows(team, json.dumps(run | {"results": [run["results"][0] | {"spans": [], "output": None}]}).encode())


def test_the_deepest_nesting_that_is_accepted(team):
    def nested(depth):
        run = make_run([make_result(provenance={"deep": "?"}, spans=[make_span(attributes={"tool.deep": "?"})])])
        return json.dumps(run).replace('"?"', "[" * depth + "]" * depth).encode()

    accepted, refused = 100, 100 * sys.getrecursionlimit()
    while refused - accepted > 1:
        depth = (accepted + refused) // 2
        status = team.post(nested(depth)).status_code
        assert status in (201, 422)
        accepted, refused = (depth, refused) if status == 201 else (accepted, depth)
    stores_and_shows(team, nested(accepted))
