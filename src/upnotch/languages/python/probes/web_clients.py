"""Intercepts the requests that tests make through the test clients of web frameworks, which are known by name."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
from collections.abc import Iterator
from typing import Any, Callable, NamedTuple

# This keeps the module's frames out of pytest's tracebacks.
__tracebackhide__ = True

# Each is a module and a class in it. Flask's client derives from werkzeug's, and FastAPI's is Starlette's.
_CLIENTS = (
    ("werkzeug.test", "Client"),
    ("starlette.testclient", "TestClient"),
    ("httpx", "AsyncClient"),
    ("django.test.client", "Client"),
    ("django.test.client", "AsyncClient"),
    ("rest_framework.test", "APIClient"),
    ("webtest.app", "TestApp"),
)
_VERBS = ("get", "head", "options", "post", "put", "patch", "delete")
_READING_VERBS = ("get", "head", "options")


class Request(NamedTuple):
    """A request that a test is about to make. `send` makes it, and returns the response or a coroutine for that."""

    # A test's first request has the number 1.
    number: int
    verb: str
    url: str
    # This is the client's method, with the test's arguments.
    call: functools.partial[Any]

    def send(self) -> Any:
        return then(self.call(), _read_through)

    def send_to(self, url: str, headers: dict[str, str]) -> Any:
        """Make the request to another address, and with further headers."""
        client, *args = self.call.args
        kwargs = {name: value for name, value in self.call.keywords.items() if name not in ("path", "url")}
        if headers:
            kwargs["headers"] = {**dict(kwargs.get("headers") or {}), **headers}
        return self.call.func(client, url, *args[1:], **kwargs)

    @property
    def fields(self) -> dict[str, Any] | None:
        """The JSON object or the form that the request sends, if it has one."""
        place = self._place_of_fields()
        if place is None:
            return None
        fields: dict[str, Any] = self.call.keywords[place] if isinstance(place, str) else self.call.args[place]
        return fields

    def send_with(self, fields: dict[str, Any]) -> Any:
        """Make the request with these in place of its `fields`."""
        place = self._place_of_fields()
        args = [fields if index == place else value for index, value in enumerate(self.call.args)]
        kwargs = {name: fields if name == place else value for name, value in self.call.keywords.items()}
        return self.call.func(*args, **kwargs)

    def _place_of_fields(self) -> str | int | None:
        # Django's and WebTest's clients also take the data right after the address.
        given: dict[str | int, Any] = dict([*enumerate(self.call.args), *self.call.keywords.items()])
        places = () if self.only_reads else ("json", "data", 2)
        return next((place for place in places if type(given.get(place)) is dict), None)

    @property
    def only_reads(self) -> bool:
        return self.verb in _READING_VERBS


@contextlib.contextmanager
def intercepted(handle: Callable[[Request], Any]) -> Iterator[None]:
    """Hand each request to `handle`, whose result the test gets. Requests that a client makes itself do not count."""
    requests_so_far = 0
    is_inside_request = False

    def intercepting(verb: str, method: Any) -> Any:
        @functools.wraps(method)
        def intercept(client: Any, /, *args: Any, **kwargs: Any) -> Any:
            nonlocal requests_so_far, is_inside_request
            send = functools.partial(method, client, *args, **kwargs)
            if is_inside_request:
                return send()
            requests_so_far += 1
            url = args[0] if args else kwargs.get("path", kwargs.get("url", "/"))
            is_inside_request = True
            try:
                return handle(Request(requests_so_far, verb, str(url), send))
            finally:
                is_inside_request = False

        return intercept

    classes = [getattr(sys.modules.get(module), name, None) for module, name in _CLIENTS]
    methods = [(cls, verb, getattr(cls, verb)) for cls in classes for verb in _VERBS if hasattr(cls, verb)]
    with contextlib.ExitStack() as stack:
        for cls, verb, method in methods:
            if verb in vars(cls):
                stack.callback(setattr, cls, verb, method)
            else:
                stack.callback(delattr, cls, verb)
            setattr(cls, verb, intercepting(verb, method))
        yield


def then(response: Any, function: Callable[[Any], Any]) -> Any:
    """Return `function(response)`. For the response of an asynchronous client, return a coroutine that gives that."""
    if not inspect.isawaitable(response):
        return function(response)

    async def later() -> Any:
        result = function(await response)
        return await result if inspect.isawaitable(result) else result

    return later()


def _read_through(response: Any) -> Any:
    """Have a streamed body made, which Werkzeug's client puts off. A stream of events has no end, and is left."""
    if hasattr(response, "make_sequence") and "event-stream" not in (response.content_type or ""):
        response.make_sequence()
    return response


def body_of(response: Any) -> Any:
    for name in ("content", "data", "body"):
        if isinstance(body := getattr(response, name, None), bytes):
            return body
    return None
