"""Says what is compared of a web response: its status, its steady headers and its body. JSON is compared as JSON.

This reads the responses of werkzeug and Flask, Django, Starlette and FastAPI, httpx and requests.
"""

from __future__ import annotations

import contextlib
import datetime
import gzip
import json
import re
from typing import Any

# These headers tell of the moment or of the one request, or follow from the bytes of the body.
_UNSTEADY_HEADER = re.compile(
    r"date|expires|age|last-modified|etag|content-length|content-md5|server-timing|traceparent"
    r"|.*(request|trace|correlation)-?id|.*-(time|runtime|duration|elapsed|ms|nonce)|.*ratelimit-(remaining|reset)"
)
# A cookie's value, its date and a form's token against forgery are new each time.
_COOKIE_VALUE = re.compile(r"(?i)(^[^=]*=|expires=)[^;]*")
_FORM_TOKEN = re.compile(r'(?i)(csrf[^<>]*?(?:value|content)=")[^"]*')
_GZIP_MARK = b"\x1f\x8b"
# This matches the versions of a UUID that are made from chance or from the clock.
FRESH_ID = re.compile(r"\b[\da-f]{8}-[\da-f]{4}-[1467][\da-f]{3}-[\da-f]{4}-[\da-f]{12}\b")
# This matches a moment of today, in any zone. The days are read now, before a test can freeze the clock.
_DAYS = "|".join(str(datetime.date.today() + datetime.timedelta(days)) for days in (-1, 0, 1))
_PRESENT_MOMENT = re.compile(rf"\b(?:{_DAYS})([T ])\d\d:\d\d:\d\d(?:\.\d+)?")


def without_fresh_values(text: str) -> str:
    """Put marks in place of new ids and of the present time. Ids are numbered, so that equal ones stay equal."""
    numbers: dict[str, int] = {}
    text = FRESH_ID.sub(lambda found: f"<id {numbers.setdefault(found[0], len(numbers) + 1)}>", text)
    return without_present_time(text)


def without_present_time(text: str) -> str:
    return _PRESENT_MOMENT.sub(r"<today>\1<now>", text)


def parts_of(response: Any) -> dict[str, Any]:
    """Return the parts of a response, each under the Python that reads it."""
    pairs = [(name.lower(), str(text)) for name, text in response.headers.items()]
    # Django keeps cookies apart from the headers.
    if hasattr(response, "serialize_headers"):
        pairs += [("set-cookie", cookie.OutputString()) for cookie in response.cookies.values()]
    headers: dict[str, str] = {}
    for name, text in sorted(pairs):
        if not _UNSTEADY_HEADER.fullmatch(name):
            steady = _COOKIE_VALUE.sub(r"\1…", text) if name == "set-cookie" else without_fresh_values(text)
            headers[name] = f"{headers[name]}, {steady}" if name in headers else steady
    content_type = headers.get("content-type", "")
    # A stream of events has no end.
    body = {} if "event-stream" in content_type else _body_parts(_body(response), content_type)
    return {".status_code": int(response.status_code), ".headers": headers, **body}


def _body(response: Any) -> bytes:
    """Return the body. One that is streamed is read, and left in place for the next reader."""
    if hasattr(response, "get_data"):
        response.direct_passthrough = False
        return bytes(response.get_data())
    if getattr(response, "streaming", False):
        response.streaming_content = chunks = list(response.streaming_content)
        return b"".join(chunks)
    if not getattr(response, "is_rendered", True):
        response.render()
    return bytes(response.content if hasattr(response, "content") else getattr(response, "body", b""))


def _body_parts(body: bytes, content_type: str) -> dict[str, Any]:
    if body.startswith(_GZIP_MARK):
        body = gzip.decompress(body)
    with contextlib.suppress(UnicodeDecodeError):
        body = without_fresh_values(body.decode()).encode()
    if "json" in content_type:
        with contextlib.suppress(ValueError):
            # In JSON the order of an object's keys means nothing.
            return {".json()": json.loads(body, object_pairs_hook=lambda pairs: dict(sorted(dict(pairs).items())))}
    try:
        return {".text.splitlines(True)": _FORM_TOKEN.sub(r"\1…", body.decode()).splitlines(keepends=True)}
    except UnicodeDecodeError:
        return {".content": body}
