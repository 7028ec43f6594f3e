"""`hajer merge`"""

import os
import re
from pathlib import Path

import click

from hajer.cli.reviewing import json_option, print_json, print_lines, read_runs, refuse_to_overwrite
from hajer.errors import HajerError
from hajer.files import write_atomically
from hajer.payload.encode import encode
from hajer.payload.model import Payload
from hajer.payload.notes import suite_of
from hajer.review.merge import merge_shards
from hajer.review.phrases import tally
from hajer.text import one_line


@click.command("merge")
@click.argument("names", metavar="PAYLOAD...", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="PATH",
    help="The file to write. A folder of <suite id>.json for several suites, or when PATH is one or ends in a slash.",
)
@json_option
def command(names: tuple[str, ...], output: str, as_json: bool) -> None:
    """Join the shards that `hajer eval --shard K/N` wrote into one uploadable run for each suite.

    A PAYLOAD is a file, a folder of them or a run id. Missing, repeated and mismatched shards are refused.
    """
    runs = read_runs(names)
    merged = merge_shards(runs)
    written = list(zip(merged, _paths(merged, output), strict=True))
    for _, path in written:
        refuse_to_overwrite(path, runs)
    for payload, path in written:
        write_atomically(path, encode(payload))
    if as_json:
        entries = [
            {
                "runId": one["runId"],
                "suite": suite_of(one),
                "status": one["status"],
                "stats": one["stats"],
                "payload": str(path),
            }
            for one, path in written
        ]
        print_json({"runs": entries})
    else:
        print_lines(
            one_line(f"hajer merge (suite {suite_of(one)}): {tally([one])}; run {one['runId']}; payload {path}", 4000)
            for one, path in written
        )


def _paths(merged: list[Payload], output: str) -> list[Path]:
    path = Path(output)
    if len(merged) == 1 and not path.is_dir() and not output.endswith(("/", os.sep)):
        return [path]
    if path.exists() and not path.is_dir():
        raise HajerError(f"{output} is a file; give -o a folder, which will hold one payload for each suite")
    # A suite's name comes from the payload, and must not steer the write out of the folder.
    names = [re.sub(r"[^A-Za-z0-9._-]|^\.", "_", suite_of(payload)) or "run" for payload in merged]
    if len({name.lower() for name in names}) < len(names):
        raise HajerError(f"two of the suites ({', '.join(names)}) would share a file name; merge them one at a time")
    return [path / f"{name}.json" for name in names]
