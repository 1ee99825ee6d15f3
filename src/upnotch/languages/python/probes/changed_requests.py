"""Sends a test's web request again with a small change, and says how that came out.

`oracle/request_changes.py` describes the changes.
"""

from __future__ import annotations

import inspect
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from ....oracle.portable.outcomes import Outcome
from . import benchmark_results, coroutines, slices, web_clients

_FIRST_SERVER_ERROR = 500
_OTHER_TEXT = "Zoë & co"


def outcome_of(request: web_clients.Request, change: list[Any], seconds: float) -> Outcome | None:
    """Return the view of the response, with the request in words under "sent".

    Return None if the change does not apply, or if the project fails on the request or takes too long.
    """
    place, key, value = change
    try:
        url = _changed_url(request.url, place, key, value)
        headers = {key: value} if place == "header" else {}
        if url == request.url and not headers:
            return None
        with slices.limited(seconds):
            response = _send(request, url, headers)
            if response.status_code >= _FIRST_SERVER_ERROR:
                return None
            is_binary = "octet-stream" in response.headers.get("Content-Type", "")
            body = web_clients.body_of(response)
            if is_binary and body != web_clients.body_of(_send(request, url, headers)):
                # Of random bytes, only the number can be compared.
                response = {"status_code": response.status_code, "bytes": len(body)}
            outcome = benchmark_results.outcome_of(response)
    except (Exception, slices.TooSlow):
        return None
    return {**outcome, "sent": f"{request.verb.upper()} {url}" + (f" with {key}: {value}" if headers else "")}


def _send(request: web_clients.Request, url: str, headers: dict[str, str]) -> Any:
    response = request.send_to(url, headers)
    return coroutines.finish(response) if inspect.iscoroutine(response) else response


def _changed_url(url: str, place: str, key: Any, value: str) -> str:
    """Raise `IndexError` or `ValueError` if the address has nothing that the change applies to. Its host stays."""
    parts = urlsplit(url)
    fields = parse_qsl(parts.query, keep_blank_values=True)
    if place == "header":
        return url
    if place == "path":
        segments = parts.path.split("/")
        position = [index for index, segment in enumerate(segments) if segment][key]
        segments[position] = quote(_edited(segments[position], value))
        return parts._replace(path="/".join(segments)).geturl()
    if place == "query":
        fields = [*(field for field in fields if field[0] != key), (key, value)]
    elif value == "drop":
        del fields[key]
    elif value == "repeat":
        fields.append((fields[key][0], _OTHER_TEXT))
    else:
        fields[key] = (fields[key][0], _edited(fields[key][1], value))
    return parts._replace(query=urlencode(fields)).geturl()


def _edited(text: str, way: str) -> str:
    if way == "next":
        return str(int(text) + 1)
    if way == "double":
        return str(int(text) * 2)
    return {"zero": "0", "one": "1", "text": _OTHER_TEXT, "upper": text.upper(), "empty": ""}[way]
