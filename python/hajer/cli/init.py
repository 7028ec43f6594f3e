"""`hajer init`"""

from pathlib import Path

import click

from hajer.project.manifest import NAMES
from hajer.project.scaffold import scaffold
from hajer.text import plain


@click.command("init")
def command() -> None:
    """Write a hajer.yaml for the promptfoo configs under this folder, or a first suite if there are none.

    Nothing is overwritten.
    """
    root = Path.cwd()
    if existing := [name for name in NAMES if (root / name).exists()]:
        click.echo(f"{existing[0]} is here already, so nothing was written. `hajer eval --check` validates it.")
        return
    for file, text in scaffold(root).items():
        file.parent.mkdir(exist_ok=True)
        with file.open("x", encoding="utf-8") as stream:
            stream.write(text)
        click.echo(plain(f"wrote {file.relative_to(root).as_posix()}"))
    click.echo("Next: hajer eval")
