"""The web server behind `watch`, which serves the report as a live page with a stop button.

It only reads the run and takes no lock, and it keeps out of a measurement's way. The page's script, live.js, asks for
`/now` every second, and fetches `/` again whenever the version in the answer has changed.
"""

import re
import time
import zlib
from collections.abc import Awaitable, Callable
from secrets import compare_digest, token_urlsafe
from typing import Any

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from upnotch.core.config import LESSONS_FILE
from upnotch.core.errors import ReasonError
from upnotch.ledger.records import Run
from upnotch.report.page.render import Page
from upnotch.runs import verification
from upnotch.runs.repository import Repository

# This matches the Host header of a local request. Any port will do, since a tunnel may have changed it. Any other host
# name is a foreign site that resolves to this machine.
_LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_TOKEN_BYTES = 24
_REFUSAL = "Open the whole address that `upnotch watch` has printed, at 127.0.0.1 or localhost.\n"
# During a measurement, each drawing of the page is followed by a rest of this many times the CPU time that it took.
_REST_FACTOR = 50
_LONGEST_REST_SECONDS = 30


class Dashboard:
    """Serves the page of the run that `tag` and `target` choose. That run need not exist yet."""

    def __init__(self, repo: Repository, tag: str | None, target: str | None) -> None:
        self._repo = repo
        self._tag = tag
        self._target = target
        self._page = Page(repo, is_live=True)
        # Every user of this machine can connect to the port. The token admits only the user who has seen the printed
        # address.
        self.token = token_urlsafe(_TOKEN_BYTES)
        # The page as last drawn: its run, the state of its sources then, its text, and a checksum of that.
        self._run: Run | None = None
        self._drawn_state: object = None
        self._html = ""
        self._version = 0
        self._rest_until = 0.0

    def app(self) -> Starlette:
        def route(path: str, method: str, answer: Callable[[], Response]) -> Route:
            return Route(path, self._guarded(answer), methods=[method])

        return Starlette(
            routes=[
                route("/", "GET", self._whole_page),
                route("/now", "GET", self._now),
                route("/stop", "POST", self._stop),
                route("/resume", "POST", self._resume),
            ]
        )

    def _guarded(self, answer: Callable[[], Response]) -> Callable[[Request], Awaitable[Response]]:
        """Return an endpoint that answers only the dashboard's own page, and only with the token."""

        # It is async so that all requests share one thread, as the ledger needs.
        async def endpoint(request: Request) -> Response:
            has_token = compare_digest(request.query_params.get("token", "").encode(), self.token.encode())
            is_allowed = has_token and _is_from_own_page(request)
            response = answer() if is_allowed else PlainTextResponse(_REFUSAL, status_code=403)
            response.headers["Referrer-Policy"] = "same-origin"
            response.headers["Content-Security-Policy"] = f"{self._page.policy}; frame-ancestors 'none'"
            response.headers["X-Content-Type-Options"] = "nosniff"
            response.headers["Cache-Control"] = "no-store"
            return response

        return endpoint

    def _whole_page(self) -> Response:
        self._refresh()
        return HTMLResponse(self._html)

    def _now(self) -> Response:
        """Answer with the panel of what is running, and with the version of the rest of the page."""
        self._refresh()
        return JSONResponse({"version": self._version, "html": self._page.now(has_run=self._run is not None)})

    def _stop(self) -> Response:
        self._repo.request_stop()
        return self._now()

    def _resume(self) -> Response:
        self._repo.clear_stop()
        return self._now()

    def _refresh(self) -> None:
        """Draw the page again if its sources have changed, unless that could disturb a measurement.

        Each drawing is followed by a rest, until `_rest_until`. It holds only while something is being measured.
        """
        state = self._state_of_sources()
        running = self._repo.running()
        if state == self._drawn_state:
            return
        if time.monotonic() < self._rest_until and running and _is_measuring(running):
            return
        started = time.process_time()
        # The ledger is the database of runs. It has no `stamp` until its first write is over, and is not opened while
        # another command is still creating it.
        ledger = self._repo.ledger
        self._html = self._draw(has_ledger=bool(ledger.stamp or (ledger.exists and not running)))
        self._drawn_state = state
        self._version = zlib.crc32(self._html.encode())
        cpu_seconds = time.process_time() - started
        self._rest_until = time.monotonic() + min(_LONGEST_REST_SECONDS, _REST_FACTOR * cpu_seconds)

    def _state_of_sources(self) -> object:
        """Return a value that changes whenever the page may have, for the price of a few system calls."""
        # The page shows the ledger, whose stamp changes with every write, the lessons from past experiments, and the
        # stored fresh measurement of the total gain.
        files = [self._repo.root / LESSONS_FILE]
        if self._run:
            files.append(verification.path(self._repo, self._run))
        return self._repo.ledger.stamp, [file.stat().st_mtime_ns for file in files if file.exists()]

    def _draw(self, has_ledger: bool) -> str:
        """Look the run up afresh, and return its page, or a page that says why there is none."""
        repo = self._repo
        self._run = None
        if not has_ledger:
            return self._page.render(None, "There is no run here yet. It will appear once its baseline is measured.")
        try:
            with repo.ledger.reading():
                self._run = repo.run(self._tag, self._target)
                return self._page.render(self._run)
        except ReasonError as error:
            return self._page.render(None, error.message)
        finally:
            # `upnotch repair` may replace the ledger's file, so it is opened anew for each drawing.
            repo.ledger.close()


def _is_from_own_page(request: Request) -> bool:
    """Whether a request is addressed to this machine, and was not made by another site in the user's browser."""
    headers = request.headers
    host = headers.get("host", "")
    own_origin = f"http://{host}"
    if not _LOCAL_HOST.fullmatch(host) or headers.get("origin", own_origin) != own_origin:
        return False
    if request.method == "POST":
        # A browser sends this header for a foreign page only with the server's leave, which is never given.
        return "x-upnotch" in headers
    # A link from elsewhere may open the page, and nothing else.
    is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    return not is_foreign or headers.get("sec-fetch-dest") == "document"


def _is_measuring(running: dict[str, Any]) -> bool:
    """Whether the running command, or any of its parallel agents, is measuring. Its step then reads "pair N"."""
    activities = (running, *(running.get("lanes") or ()))
    return any("pair " in (activity.get("step") or "") for activity in activities)
