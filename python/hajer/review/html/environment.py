"""The template environment, and the stylesheet and script that every page carries."""

import base64
import functools
import hashlib
import re
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from hajer.files import JS_FOLDER
from hajer.payload.grading import verdict_of
from hajer.payload.notes import abort_cause
from hajer.review import changes, phrases
from hajer.review.html import facts, figures, matrix, waterfall
from hajer.text import counted, plain

_TEMPLATES = Path(__file__).parents[1] / "templates"
_ORDINARY = bytes(range(0x20, 0x7F)) + b"\t\n"
_COMMAND_COLONS = re.compile("(\n[^\\S\n]*:):")


class Assets(NamedTuple):
    """`policy` is a content security policy that allows these two, inline, and nothing else. Add a `form-action`."""

    style: Markup
    script: Markup
    policy: str


@functools.cache
def assets() -> Assets:
    style = "".join((_TEMPLATES / name).read_text("utf-8") for name in ("base.css", "review.css"))
    script = (JS_FOLDER / "page" / "page.js").read_text("utf-8")
    policy = f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; img-src data:; base-uri 'none'"
    return Assets(Markup(style), Markup(script), policy)


def make_environment(*folders: Path) -> jinja2.Environment:
    """Templates are looked for in `folders`, then among the shared ones: base.html and macros.html."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*folders, _TEMPLATES]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        optimized=False,  # Folding constants costs more compile time than it saves.
    )
    environment.template_class = _Page
    environment.globals.update(assets=assets())
    environment.filters.update(
        abort_cause=abort_cause,
        counted=counted,
        duration=figures.duration,
        money=figures.money,
        number=figures.number,
        percent=figures.percent,
        moment=figures.moment,
        definitions=figures.definitions,
        why=facts.why,
        assertion_states=facts.assertion_states,
        verdict=verdict_of,
        has_traceback=facts.has_traceback,
        choice_count=facts.choice_count,
        about=facts.about,
        about_run=facts.about_run,
        warnings=facts.warnings,
        tally=facts.tally,
        wording=facts.wording,
        own_error=facts.own_error,
        by_kind=facts.by_kind,
        notable=changes.notable,
        blockers=changes.blockers,
        explanations=changes.explanations,
        outcome_move=changes.outcome_move,
        remarks=changes.remarks,
        gaps=phrases.coverage_gaps,
        suite_name=phrases.suite_name,
        bars=waterfall.bars,
        matrix=matrix.lay_out,
    )
    return environment


def inert(markup: str) -> bytes:
    """UTF-8 in which the characters that `plain` spells out, such as NUL and bidirectional overrides, are too."""
    data = markup.encode(errors="backslashreplace")
    # Looking at the few unusual characters is far quicker than a pattern over every value.
    unusual = set(data.translate(None, _ORDINARY).decode())
    if "\r" in unusual:
        data = data.replace(b"\r\n", b"\n")
    for character in unusual:
        if (spelled := plain(character)) != character:
            data = data.replace(character.encode(), spelled.encode())
    return data


class _Page(jinja2.Template):
    def render(self, *arguments: Any, **context: Any) -> str:
        page = inert(super().render(*arguments, **context)).decode()
        # Printed in a CI log, the page holds no command; a browser shows the same text.
        return _COMMAND_COLONS.sub(r"\1&#58;", page).replace("##", "#&#35;")


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
