"""Changes the JSON or the forms that a test sends, and so the rows that its later requests read.

This runs in the project's interpreter. `oracle/request_changes.py` describes the changes.
"""

from __future__ import annotations

import json
import re
import uuid
from typing import Any

from ....oracle.portable.outcomes import Outcome
from . import benchmark_results, responses, web_clients

PLACES = ("body", "member")
_FIRST_SERVER_ERROR = 500
_OTHER_TEXT = " Zoë & 'co' 100%"
_LONG_TEXT_REPEATS = 8
_OTHER_ID_OFFSET = 1000
_ID_NAME = re.compile(r"(^|_)(id|pk|uuid)$|Id$")


class ChangedBodies:
    """One run of a test with one change. `handle` has to get each of the test's requests."""

    def __init__(self, change: list[Any]) -> None:
        self._change = change
        self._sent: list[str] = []
        self._responses: list[Any] = []

    def applies_to(self, bodies: list[dict[str, Any]]) -> bool:
        return any(self._changed(fields) != fields for fields in bodies)

    def handle(self, request: web_clients.Request) -> Any:
        fields = request.fields
        if fields is None or (changed := self._changed(fields)) == fields:
            return web_clients.then(request.call(), self._note)
        self._sent.append(f"{request.verb.upper()} {request.url} {json.dumps(changed, default=str)}")
        if self._change[2] != "another":
            return web_clients.then(request.send_with(changed), self._note)
        return web_clients.then(request.send_with(changed), lambda _: web_clients.then(request.call(), self._note))

    def _note(self, response: Any) -> Any:
        self._responses.append(response)
        return response

    def outcome(self) -> Outcome | None:
        """Return the view of all the responses, with the changed requests under "sent". A crash has none."""
        if not self._responses or any(response.status_code >= _FIRST_SERVER_ERROR for response in self._responses):
            return None
        sent = responses.without_fresh_values("; ".join(dict.fromkeys(self._sent)))
        if self._change[2] == "another":
            sent = f"first also {sent}"
        return {**benchmark_results.outcome_of(self._responses), "sent": sent}

    def _changed(self, fields: dict[str, Any]) -> dict[str, Any]:
        place, key, way = self._change
        if place == "member":
            return {**fields, key: json.loads(way)}
        if way == "another":
            return {name: _other(name, value) for name, value in fields.items()}
        # The test finds its rows by their ids, so those stay.
        names = [name for name in fields if not _ID_NAME.search(str(name))]
        chosen = names if key == "all" else names[key : key + 1]
        if way == "drop":
            return {name: value for name, value in fields.items() if name not in chosen}
        return {name: _edited(value, way) if name in chosen else value for name, value in fields.items()}


def _edited(value: Any, way: str) -> Any:
    if way == "null":
        return None
    if type(value) is str:
        texts = {"text": value + _OTHER_TEXT, "upper": value.upper(), "padded": f" {value} ", "empty": ""}
        return {**texts, "long": value * _LONG_TEXT_REPEATS}.get(way, value)
    if type(value) is bool:
        return not value if way == "text" else value
    if type(value) in (int, float):
        return {"text": value + 1, "zero": type(value)(0), "negative": -value}.get(way, value)
    if type(value) is list:
        return {"text": value[::-1], "long": value * 2, "empty": []}.get(way, value)
    return value


def _other(name: str, value: Any) -> Any:
    """Return a field's value for another row, which must not clash with the test's where values are unique."""
    if type(value) is str:
        return str(uuid.uuid4()) if responses.FRESH_ID.fullmatch(value) else f"z{value}"
    return value + _OTHER_ID_OFFSET if name == "id" and type(value) is int else value
