"""The web server behind `watch`, which serves the report as a live page with a stop button.

It only reads the run and takes no lock, and it keeps out of a measurement's way. The page's script, live.js, asks for
`/now` every second, and fetches `/` again whenever the version in the answer has changed. With a `tag` in its
address, the page stays with that run. Otherwise it follows the run that is going, or was last worked on.
"""

import re
import time
import zlib
from collections.abc import Awaitable, Callable
from pathlib import Path
from secrets import compare_digest, token_urlsafe
from typing import Any, NamedTuple

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from upnotch.core.config import LESSONS_FILE
from upnotch.core.errors import ReasonError
from upnotch.ledger.records import Run
from upnotch.report.page import activity
from upnotch.report.page.render import Page
from upnotch.runs import life, notes, verification
from upnotch.runs.repository import Repository

# This matches the Host header of a local request. Any port will do, since a tunnel may have changed it. Any other host
# name is a foreign site that resolves to this machine.
_LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_TOKEN_BYTES = 24
_REFUSAL = "Open the whole address that `upnotch watch` has printed, at 127.0.0.1 or localhost.\n"
# During a measurement, each drawing of the page is followed by a rest of this many times the CPU time that it took.
_REST_FACTOR = 50
_LONGEST_REST_SECONDS = 30


class _Drawing(NamedTuple):
    """A page as it was last drawn."""

    html: str
    # The tag of its run, and once that has a baseline, where it stands.
    tag: str | None = None
    stands: life.Life | None = None
    # The state of its sources then, and a checksum of its text.
    sources: object = None
    version: int = 0


class Dashboard:
    """Serves the page of the run that `tag` and `target` choose, and of any other. That run need not exist yet."""

    def __init__(self, repo: Repository, tag: str | None, target: str | None) -> None:
        self._repo = repo
        self._tag = tag
        self._target = target
        # Every user of this machine can connect to the port. The token admits only the user who has seen the printed
        # address.
        self.token = token_urlsafe(_TOKEN_BYTES)
        self._page = Page(repo, self.token)
        # The key is the tag in the page's address.
        self._drawings: dict[str | None, _Drawing] = {}
        self._rest_until = 0.0

    def app(self) -> Starlette:
        def route(path: str, method: str, answer: Callable[[Request], Response]) -> Route:
            return Route(path, self._guarded(answer), methods=[method])

        return Starlette(
            routes=[
                route("/", "GET", self._whole_page),
                route("/now", "GET", self._now),
                route("/stop", "POST", self._stop),
                route("/resume", "POST", self._resume),
            ]
        )

    def _guarded(self, answer: Callable[[Request], Response]) -> Callable[[Request], Awaitable[Response]]:
        """Return an endpoint that answers only the dashboard's own page, and only with the token."""

        # It is async so that all requests share one thread, as the ledger needs.
        async def endpoint(request: Request) -> Response:
            has_token = compare_digest(request.query_params.get("token", "").encode(), self.token.encode())
            is_allowed = has_token and _is_from_own_page(request)
            response = answer(request) if is_allowed else PlainTextResponse(_REFUSAL, status_code=403)
            response.headers["Referrer-Policy"] = "same-origin"
            response.headers["Content-Security-Policy"] = f"{self._page.policy}; frame-ancestors 'none'"
            response.headers["X-Content-Type-Options"] = "nosniff"
            response.headers["Cache-Control"] = "no-store"
            return response

        return endpoint

    def _whole_page(self, request: Request) -> Response:
        return HTMLResponse(self._drawing_for(request).html)

    def _now(self, request: Request) -> Response:
        """Answer with the panel of what is running, and with the version of the rest of the page."""
        drawing = self._drawing_for(request)
        return JSONResponse({"version": drawing.version, "html": self._page.now(drawing.tag, drawing.stands)})

    def _stop(self, request: Request) -> Response:
        """Ask for a stop. That never ends a night which began after the button was drawn, or begins later."""
        tonight = activity.night_id(self._repo.running())
        is_too_late = tonight and request.query_params.get("night", tonight) != tonight
        if not (is_too_late or self._repo.stop_requested):
            self._repo.request_stop()
        return self._now(request)

    def _resume(self, request: Request) -> Response:
        self._repo.clear_stop()
        return self._now(request)

    def _drawing_for(self, request: Request) -> _Drawing:
        """Return the page, drawn again if its sources have changed, unless that could disturb a measurement.

        Each drawing is followed by a rest, until `_rest_until`. It holds only while something is being measured.
        """
        asked_tag = request.query_params.get("tag")
        running = self._repo.running()
        last = self._drawings.get(asked_tag)
        sources = self._state_of_sources()
        is_resting = time.monotonic() < self._rest_until and running and _is_measuring(running)
        if last and (last.sources == sources or is_resting):
            return last
        started = time.process_time()
        drawing = self._draw(self._tag, self._target) if asked_tag is None else self._draw(asked_tag or None)
        self._drawings[asked_tag] = drawing._replace(sources=sources, version=zlib.crc32(drawing.html.encode()))
        cpu_seconds = time.process_time() - started
        self._rest_until = time.monotonic() + min(_LONGEST_REST_SECONDS, _REST_FACTOR * cpu_seconds)
        return self._drawings[asked_tag]

    def _state_of_sources(self) -> object:
        """Return a value that changes whenever a page may have, for the price of a few system calls."""
        repo = self._repo
        # The ledger's stamp changes with every write. HEAD has a say in which run is followed.
        files = [repo.root / LESSONS_FILE, repo.git.path("HEAD")]
        for name in (verification.FILE_NAME, life.FILE_NAME, notes.FILE_NAME):
            files += repo.state.glob(f"run-*/{name}")
        times = list(map(_time_of, files))
        return repo.ledger.stamp, repo.running_tag(), life.failed_start(repo), repo.stop_holds_up_run, times

    def _draw(self, tag: str | None, target: str | None = None) -> _Drawing:
        """Look the run up afresh, and return its page, or a page that says why there is none."""
        repo, page = self._repo, self._page
        # The ledger is the database of runs. It has no `stamp` until its first write is over, and is not opened while
        # another command is still creating it.
        if not (repo.ledger.stamp or (repo.ledger.exists and not repo.running())):
            return self._draw_before_baseline(tag or repo.running_tag(), [])
        try:
            with repo.ledger.reading():
                starting = repo.running_tag()
                if starting and tag in (None, starting) and not repo.find_run(starting):
                    return self._draw_before_baseline(starting, life.of_others(repo, None))
                run = life.followed(repo, tag, target)
                return _Drawing(page.render(run), run.tag, life.of(repo, run))
        except ReasonError as error:
            return _Drawing(page.without_run("Nothing to show", error.message))
        finally:
            # `upnotch repair` may replace the ledger's file, so it is opened anew for each drawing.
            repo.ledger.close()

    def _draw_before_baseline(self, tag: str | None, others: list[tuple[Run, life.Life]]) -> _Drawing:
        if tag and tag == self._repo.running_tag():
            heading, problem = f"Run {tag} is starting", "It will appear here once its baseline is measured."
        else:
            heading, problem = "Nothing to show yet", "There is no run here yet. It will appear once it has started."
        return _Drawing(self._page.without_run(heading, problem, others), tag)


def _time_of(file: Path) -> int | None:
    try:
        return file.stat().st_mtime_ns
    except OSError:
        return None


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
