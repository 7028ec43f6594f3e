"""hajer eval"""

import os
import re
from typing import Any

import click

from hajer.engine.flags import split_arguments
from hajer.errors import HajerError
from hajer.files import JS_FOLDER
from hajer.settings import load_settings


class _Eval(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """The engine's flags are taken out first, since click cannot tell their values from its own flags."""
        options = [param for param in self.params if isinstance(param, click.Option) and not param.is_flag]
        own, ctx.meta["engine"] = split_arguments(args, {name for option in options for name in option.opts})
        return super().parse_args(ctx, own)


def _shard(_context: object, _parameter: object, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch("([0-9]{1,4})/([0-9]{1,4})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("write K/N with K from 1 to N, such as 2/4")
    return int(match[1]), int(match[2])


def _ids(_context: object, _parameter: object, ids: tuple[str, ...]) -> tuple[str, ...]:
    if not all(id.strip() for id in ids):
        raise click.BadParameter("the id is empty")
    return tuple(dict.fromkeys(id.strip() for id in ids))


def _one_id(context: object, parameter: object, ids: tuple[str, ...]) -> str | None:
    if len(ids) > 1:
        raise click.BadParameter("give one workflow")
    return next(iter(_ids(context, parameter, ids)), None)


def _rate(_context: object, _parameter: object, rate: float | None) -> float | None:
    if rate is not None and not 0 <= rate <= 1:
        raise click.BadParameter("give a share from 0 to 1, such as 0.8")
    return rate


def _print_extension(context: click.Context, _parameter: object, asked: bool) -> None:
    if asked:
        click.echo(JS_FOLDER / "extension" / "index.mjs")
        context.exit()


@click.command(
    cls=_Eval, epilog="The flags of `promptfoo eval`, such as -j, --repeat and -o, work too: see --engine-help."
)
@click.option("-c", "--config", "configs", multiple=True, metavar="PATH", help="Run this config, not hajer.yaml's.")
@click.option("--suite", "suites", multiple=True, metavar="ID", callback=_ids, help="Run only this suite.")
@click.option("--workflow", multiple=True, metavar="ID", callback=_one_id, help="Run only this workflow's tests.")
@click.option(
    "--obligation", "obligations", multiple=True, metavar="ID", callback=_ids, help="Run tests that cover any of these."
)
@click.option("--test", "tests", multiple=True, metavar="ID", callback=_ids, help="Run only this test.")
@click.option("--failed", is_flag=True, help="Run only the tests that did not pass last time.")
@click.option("--shard", metavar="K/N", callback=_shard, help="Run part K of N; `hajer merge` joins the parts.")
@click.option("--record", is_flag=True, help="Replay the model calls that are recorded; make and save the rest.")
@click.option("--replay", is_flag=True, help="Call no model: a call that is not recorded is an error.")
@click.option("--recordings", metavar="DIR", help="Where they are kept. By default, recordings/ beside hajer.yaml.")
@click.option("--replay-ignore", multiple=True, metavar="REGEX", help="A part of a request that need not match.")
@click.option("--check", is_flag=True, help="Validate and list the tests, calling no provider.")
@click.option("--json", "as_json", is_flag=True, help="With --check, print JSON.")
@click.option("-w", "--watch", is_flag=True, help="Run again whenever the project changes.")
@click.option("--min-pass-rate", type=float, callback=_rate, metavar="RATE", help="Pass if every test reaches it.")
@click.option("--upload/--no-upload", help="Send each run to the platform.")
@click.option("--payload-out", metavar="PATH", help="Copy the payload here: a folder for several suites.")
@click.option("--cache/--no-cache", help="Reuse model responses from earlier runs. Off by default.")
@click.option("--no-progress-bar", "progress", flag_value=False, default=True, help="Show no progress.")
@click.option("--debug", is_flag=True, help="Run one test at a time on the terminal, for print and breakpoint().")
@click.option("--verbose", is_flag=True, help="Show what the engine and the app print, and keep the engine's logs.")
@click.option("--install-only", is_flag=True, help="Install or repair the engine, and run nothing.")
@click.option("--engine-help", is_flag=True, help="List the flags of `promptfoo eval`.")
@click.option(
    "--print-extension",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_extension,
    help="Print the path of the promptfoo extension that checks metadata.hajer.",
)
@click.pass_context
def command(ctx: click.Context, /, watch: bool, install_only: bool, engine_help: bool, **options: Any) -> None:
    """Run suites on the pinned promptfoo, and grade each test on its trace.

    Exit code: 0 passed; 100 a test did not pass; 2 usage, manifest or metadata; 3 no usable Node; 4 install failed;
    5 the engine did not finish; 130 or 143 interrupted.
    """
    from hajer.runner.request import Request
    from hajer.runner.signals import Interrupts

    settings, interrupts = load_settings(), Interrupts()
    request = Request(**options, engine_arguments=tuple(ctx.meta["engine"]))
    if request.as_json and not request.check:
        raise HajerError("--json goes with --check; for a run's data use --payload-out or `hajer show --json`")
    if request.debug and os.name == "nt":
        raise HajerError("--debug does not work on Windows; use WSL, or --verbose to see what the app prints")
    if install_only or engine_help:
        from hajer.runner import engine_commands

        click.echo(engine_commands.engine_help(settings) if engine_help else engine_commands.install(settings))
    elif watch:
        from hajer.runner.watch import watch as keep_running

        ctx.exit(keep_running(request, settings, interrupts))
    else:
        from hajer.runner.command import evaluate

        ctx.exit(evaluate(request, settings, interrupts))
