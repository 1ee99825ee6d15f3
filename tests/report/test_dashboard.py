"""`watch`."""

import http.client
import json
import signal
import subprocess
import sys
from urllib.parse import urlsplit

import long_run
import psutil
import pytest
from support import agent

from upnotch.report.page.render import Page
from upnotch.runs.repository import Repository


def watch(project):
    running = project.spawn("watch", "--port", 0)
    return running, json.loads(running.process.stdout.readline())["url"]


def ask(url, method, path, **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    connection.request(
        method,
        f"{path}?{urlsplit(url).query}",
        headers={name.replace("_", "-"): value for name, value in headers.items()},
    )
    answer = connection.getresponse()
    return answer.status, answer.read().decode(), answer.headers


@pytest.mark.slow
def test_the_page_follows_a_run_from_before_its_start_and_stops_it(project, visit):
    project.metric()
    _, url = watch(project)
    page = visit(url)
    page.wait_for_selector("#now:has-text('Nothing is running')")
    assert "no run here yet" in page.inner_text("main") and not project.home.exists()
    project.baseline()
    page.wait_for_selector("#result:has-text('No experiments yet')")

    # So many keeps that the next pushes the last of the list in among the smaller ones.
    subprocess.run([sys.executable, long_run.__file__, project.root, "20", "1"], env=project.env, check=True)
    page.wait_for_selector("#keeps > details >> nth=19")
    read = f"#{page.locator('#keeps > details').last.get_attribute('id')}"
    page.click(f"{read} > summary")
    place = f"document.querySelector('{read}').getBoundingClientRect().top"
    page.evaluate(f"scrollBy(0, {place} - 70)")
    held = 'cost 5; echo "until [ -e $here/released ]; do sleep 0.1; done" >> src/main.sh; echo "<b>held</b>"'
    running = project.spawn(*agent(project, "cost 10", held, "cost 1"))
    page.wait_for_selector("#now:has-text('pair 1<b>held</b>')")
    page.wait_for_selector("#more-keeps")
    assert page.is_visible(f"#more-keeps > {read} .diff") and abs(page.evaluate(place) - 70) < 2
    assert page.evaluate(f"document.activeElement.matches('{read} > summary')")

    page.click("text=Stop after this verdict")
    page.click("text=Withdraw the stop")
    page.wait_for_selector("text=Stop after this verdict")
    assert not project.run("status")["stop_requested"]
    page.keyboard.press("Enter")
    page.wait_for_selector("text=A stop is requested")
    project.release()
    ended = running.wait().ok()
    assert (ended["ended"], ended["run"]["experiment"]) == ("stop_requested", 22)
    assert "not verified" in page.inner_text("#result")
    project.run("report", "--verify").ok()
    page.wait_for_selector("#result:has-text('Verified gain')")
    # After all those patches it is the page that a new visitor gets.
    content = "document.querySelector('main').innerHTML.replaceAll(' open=\"\"', '')"
    assert page.evaluate(content) == visit(url).evaluate(content)


@pytest.mark.slow
def test_only_its_own_page_is_answered(started):
    running, url = watch(started)
    port, own = urlsplit(url).port, f"http://{urlsplit(url).netloc}"
    listening = [found.laddr for found in psutil.Process(running.process.pid).net_connections()]
    assert listening == [("127.0.0.1", port)]
    status, text, headers = ask(url, "GET", "/", Host=f"localhost:{port}", Sec_Fetch_Site="none")
    assert status == 200 and "Cost less" in text and "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    for method, path, sent in [
        ("GET", "/", {"Host": f"elsewhere.invalid:{port}"}),
        ("GET", "/", {"Host": "localhost.elsewhere.invalid"}),
        ("GET", "/now", {"Origin": "http://elsewhere.invalid"}),
        ("GET", "/now", {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "script"}),
        ("POST", "/stop", {"Origin": own}),
        ("POST", "/stop", {"Origin": "null", "X_Upnotch": "1"}),
        ("POST", "/stop", {"Origin": f"http://127.0.0.1:{port + 1}", "X_Upnotch": "1"}),
    ]:
        assert ask(url, method, path, **sent)[0] == 403, sent
    for other in (f"{own}/", f"{own}/?token=guess", f"{own}/?token=%C3%A9", url[:-1]):
        for method, path in (("GET", "/"), ("GET", "/now"), ("POST", "/stop")):
            status, text, _ = ask(other, method, path, Origin=own, X_Upnotch="1")
            assert status == 403 and "Cost less" not in text
    assert ask(url, "GET", "/stop")[0] == ask(url, "OPTIONS", "/stop")[0] == 405
    assert not started.run("status")["stop_requested"]
    assert ask(url, "POST", "/stop", Origin=own, X_Upnotch="1")[0] == 200 and started.run("status")["stop_requested"]

    started.run("watch", "--port", port).refused(f"Port {port} is in use")
    started.run("watch", "--port", 70000).refused("not a port")
    started.run("watch", "--tag", "other").refused("no such run")
    next(started.home.glob("*/ledger.sqlite")).write_bytes(b"damaged" * 1000)
    started.write("autoresearch-lessons.md", "a change")
    assert "upnotch repair" in ask(url, "GET", "/")[1]
    running.process.send_signal(signal.SIGINT)
    ended = running.wait().ok()
    assert not ended.stdout and not ended.stderr


def test_each_lane_is_shown(project, monkeypatch):
    monkeypatch.setenv("UPNOTCH_HOME", str(project.home))
    repo = Repository(project.root, lambda _: None)
    lanes = [{"lane": n, "agent": "codex", "step": "lint", "iteration": n + 4, "description": "<i>"} for n in (1, 2)]
    with repo.locked("run"):
        repo.announce("lint", lanes=lanes)
        panel = Page(repo, is_live=True).now(has_run=True)
    assert "lane 2, codex</small> Experiment 6: lint<q>&lt;i&gt;</q>" in panel
