"""Sets up Jinja for the page's templates, so that no text from a user or an agent reaches the page unescaped.

The page is a run's HTML report, as a file or as the live dashboard. Its style and script are inline, and its content
security policy lets a browser take only those.
"""

import base64
import hashlib
import time
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from upnotch import __version__
from upnotch.core import secrets, text
from upnotch.report.page import reasons
from upnotch.report.page.scale import Scale

_TEMPLATES = Path(__file__).with_name("templates")


def create(is_live: bool) -> jinja2.Environment:
    """Return the templates with their filters and globals. Only the live page has a script."""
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
    environment.filters |= {"clip": _clip, "count": _count, "duration": text.duration, "date": _date}
    style = Markup((_TEMPLATES / "page.css").read_text("utf-8"))
    script = Markup((_TEMPLATES / "live.js").read_text("utf-8")) if is_live else ""
    environment.globals |= {
        "style": style,
        "script": script,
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


def _count(number: int, noun: str) -> str:
    """Return a number with its noun, as in "1 keep" or "1,200 keeps"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _date(epoch_seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(epoch_seconds))
