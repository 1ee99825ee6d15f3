"""The live page's server. It only reads the run and takes no lock, and it keeps out of a measurement's way."""

import re
import time
import zlib
from collections.abc import Awaitable, Callable
from secrets import compare_digest, token_urlsafe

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

# Any port, since a tunnel may have changed it. Another name is a foreign site that resolves to this machine.
_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
# While pairs are measured, drawing the page takes at most one part in so many of the time.
_SPARING = 50
_LONGEST_WAIT = 30


def _is_own(request: Request) -> bool:
    headers, host = request.headers, request.headers.get("host", "")
    if not _HOST.fullmatch(host) or headers.get("origin", f"http://{host}") != f"http://{host}":
        return False
    if request.method == "POST":
        # A browser sends this header for a foreign page only with the server's leave, which is never given.
        return "x-upnotch" in headers
    # A link from elsewhere may open the page, and nothing else.
    is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    return not is_foreign or headers.get("sec-fetch-dest") == "document"


class Dashboard:
    def __init__(self, repo: Repository, tag: str | None, target: str | None) -> None:
        self._repo, self._tag, self._target = repo, tag, target
        self._page = Page(repo, is_live=True)
        # Every user of this machine can connect to the port. Only one has seen the printed address.
        self.token = token_urlsafe(24)
        self._run: Run | None = None
        self._seen: object = None
        self._html, self._version, self._rest_until = "", 0, 0.0

    def app(self) -> Starlette:
        def route(path: str, method: str, answer: Callable[[], Response]) -> Route:
            return Route(path, self._guarded(answer), methods=[method])

        return Starlette(
            routes=[
                route("/", "GET", self._whole),
                route("/now", "GET", self._now),
                route("/stop", "POST", lambda: self._do(self._repo.request_stop)),
                route("/resume", "POST", lambda: self._do(self._repo.clear_stop)),
            ]
        )

    def _guarded(self, answer: Callable[[], Response]) -> Callable[[Request], Awaitable[Response]]:
        # Async, so that all requests share one thread, as the ledger needs.
        async def endpoint(request: Request) -> Response:
            has_token = compare_digest(request.query_params.get("token", "").encode(), self.token.encode())
            refusal = "Open the whole address that `upnotch watch` has printed, at 127.0.0.1 or localhost.\n"
            response = answer() if has_token and _is_own(request) else PlainTextResponse(refusal, 403)
            response.headers["Referrer-Policy"] = "same-origin"
            response.headers["Content-Security-Policy"] = f"{self._page.policy}; frame-ancestors 'none'"
            response.headers["X-Content-Type-Options"] = "nosniff"
            response.headers["Cache-Control"] = "no-store"
            return response

        return endpoint

    def _whole(self) -> Response:
        self._refresh()
        return HTMLResponse(self._html)

    def _now(self) -> Response:
        self._refresh()
        return JSONResponse({"version": self._version, "html": self._page.now(has_run=bool(self._run))})

    def _do(self, action: Callable[[], None]) -> Response:
        action()
        return self._now()

    def _sources(self) -> object:
        """Changes when the page may have, for the price of a few system calls."""
        repo = self._repo
        files = [repo.root / LESSONS_FILE, *([verification.path(repo, self._run)] if self._run else [])]
        return repo.ledger.stamp, [file.stat().st_mtime_ns for file in files if file.exists()]

    def _refresh(self) -> None:
        sources, running = self._sources(), self._repo.running()
        if sources == self._seen:
            return
        steps = [work.get("step") or "" for work in (running, *(running.get("lanes") or ()))] if running else []
        if time.monotonic() < self._rest_until and any("pair " in step for step in steps):
            return
        started = time.process_time()
        # A ledger that another command is just creating is left to it.
        self._html = self._draw(has_ledger=bool(self._repo.ledger.stamp or (self._repo.ledger.exists and not running)))
        self._seen, self._version = sources, zlib.crc32(self._html.encode())
        self._rest_until = time.monotonic() + min(_LONGEST_WAIT, _SPARING * (time.process_time() - started))

    def _draw(self, has_ledger: bool) -> str:
        repo, self._run = self._repo, None
        if not has_ledger:
            return self._page.render(None, "There is no run here yet. It will appear once its baseline is measured.")
        try:
            with repo.ledger.reading():
                self._run = repo.run(self._tag, self._target)
                return self._page.render(self._run)
        except ReasonError as error:
            return self._page.render(None, error.message)
        finally:
            # `repair` may put another file in its place.
            repo.ledger.close()
