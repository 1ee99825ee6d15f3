"""Sets up Jinja for the page's templates, so that no text from a user or an agent reaches the page unescaped.

The page is a run's HTML report, as a file or as the live dashboard. Its style and script are inline, and its content
security policy lets a browser take only those.
"""

import base64
import hashlib
import html
import re
import shlex
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from upnotch import __version__
from upnotch.core import secrets, text
from upnotch.report.page import reasons
from upnotch.report.page.scale import Scale

_TEMPLATES = Path(__file__).with_name("templates")
# A message is cut to this many characters, which is more than its quoted lines take.
_LONGEST_MESSAGE = 4000
_QUOTE_BAR = "  | "


def create(token: str) -> jinja2.Environment:
    """Return the templates with their filters and globals. Only the live page has a token, and a script."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        # Jinja passes every value that a template prints through this function.
        finalize=_clean,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {"clip": _clip, "count": _count, "duration": text.duration, "date": text.date}
    environment.filters |= {"prose": _prose, "message": _message, "shell": shlex.join}
    style = Markup((_TEMPLATES / "page.css").read_text("utf-8"))
    script = Markup((_TEMPLATES / "live.js").read_text("utf-8")) if token else ""
    environment.globals |= {
        "style": style,
        "script": script,
        "token": token,
        "policy": _content_security_policy(style, script),
        "reason_headings": reasons.HEADINGS,
        "Scale": Scale,
        "release": __version__,
    }
    return environment


def _content_security_policy(style: str, script: str) -> str:
    """Return a policy under which a browser takes this style and this script, if there is one, and loads nothing."""
    policy = f"default-src 'none'; style-src {_digest(style)}; img-src data:; base-uri 'none'; form-action 'none'"
    if script:
        policy += f"; script-src {_digest(script)}; connect-src 'self'"
    return policy


def _digest(source: str) -> str:
    """Name an inline style or script by its hash, as a content security policy does."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _clean(value: Any) -> Any:
    """Clear a text of control characters and secrets. `Markup`, a subclass of `str`, has been through this already."""
    return secrets.hide(text.plain(value)) if type(value) is str else value


def _clip(value: str, limit: int) -> str:
    # Secrets are hidden first, since half of one would not be recognised.
    return text.clip(_clean(value), limit)


def _prose(value: str, limit: int) -> Markup:
    """Clip a text, and set as code what stands between backticks."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", html.escape(_clip(value, limit), quote=False)))


def _message(value: str) -> Markup:
    """Return a message as its own words, and then the output that it quotes, in which the failing lines are marked."""
    words, bar, rest = _clip(value, _LONGEST_MESSAGE).partition(f"\n{_QUOTE_BAR}")
    lines = [_quoted_line(line) for line in f"{_QUOTE_BAR}{rest}".split("\n")] if bar else []
    quoted = "<pre>{}</pre>".format("\n".join(lines)) if lines else ""
    return Markup(f"<p>{html.escape(words, quote=False)}</p>{quoted}")


def _quoted_line(line: str) -> str:
    output = line.removeprefix(_QUOTE_BAR)
    escaped = html.escape(output, quote=False)
    if output == line:
        return f"<i>{escaped}</i>"  # The message's own words go on here.
    return f"<b>{escaped}</b>" if text.is_failing_line(output) else escaped


def _count(number: int, noun: str) -> str:
    """Return a number with its noun, as in "1 keep" or "1,200 keeps"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
