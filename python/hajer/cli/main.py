"""The `hajer` command. A subcommand's module loads only when it is run."""

import gc
import importlib
import io
import signal
import sys
from typing import Any

import click

from hajer._version import __version__
from hajer.cli import exit_at_once
from hajer.errors import HajerError

# Each name is a module of this package with a click command called `command`.
_COMMANDS = {
    "eval": "Run suites and grade each test on its trace.",
    "init": "Write a manifest, and a first suite if there is none.",
    "runs": "List the kept runs.",
    "show": "Explain a run's results.",
    "coverage": "Say which obligations are verified, failing or untested.",
    "compare": "Say what changed between two runs.",
    "report": "Write an HTML, Markdown or JUnit report.",
    "merge": "Join the shards of a run into one payload.",
    "draft": "Write tests from production traces.",
    "upload": "Send a kept run to the platform.",
    "doctor": "Check the set-up and say how to fix it.",
    "server": "Run and manage the self-hosted platform.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"hajer.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        """The one place where an expected failure becomes a message and an exit code."""
        try:
            return super().invoke(ctx)
        except HajerError as error:
            _report(ctx, str(error))
            ctx.exit(error.exit_code)
        except BrokenPipeError:
            raise  # click ends quietly.
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            _report(ctx, f"{place}{error.strerror or error}; check the path, its permissions and the disk's free space")
            ctx.exit(HajerError.exit_code)
        except KeyboardInterrupt:
            ctx.exit(130)


def _report(ctx: click.Context, message: str) -> None:
    from hajer.text import plain

    for line in plain(message).splitlines():
        click.echo(f"hajer {ctx.invoked_subcommand}: error: {line}", err=True)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, message="hajer %(version)s")
def hajer() -> None:
    """Trace-graded evals for LLM agents."""
    if signal.getsignal(signal.SIGINT) is exit_at_once:  # The subcommand has loaded.
        signal.signal(signal.SIGINT, signal.default_int_handler)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        hajer(prog_name="hajer")
    finally:
        gc.freeze()  # Collecting everything at exit takes longer than a small command.
