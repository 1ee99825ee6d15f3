"""`watch`."""

import http.client
import json
import re
import shlex
import signal
import subprocess
import sys
from urllib.parse import urlsplit

import long_run
import psutil
import pytest
from support import agent

from upnotch.runs.repository import Repository

IS_ON_SCREEN = "node => { const box = node.getBoundingClientRect(); return box.top >= 0 && box.bottom <= innerHeight }"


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
    page.wait_for_selector("#now:has-text('pair 1 <b>held</b>')")
    page.wait_for_selector("#more-keeps")
    assert page.is_visible(f"#more-keeps > {read} .diff") and abs(page.evaluate(place) - 70) < 2
    assert page.evaluate(f"document.activeElement.matches('{read} > summary')")

    # A second click, however late, lands on the same button, and withdraws nothing.
    page.dblclick("#stop")
    page.wait_for_selector("text=A stop is requested")
    page.mouse.down()
    page.mouse.up()
    page.keyboard.press("Enter")
    assert project.run("status")["stop_requested"] and page.inner_text("#stop") == "Stop requested"
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.wait_for_selector("text=Stop after this verdict")
    assert not project.run("status")["stop_requested"]
    # A button that was drawn for another night, or for none, does not end this one.
    assert ask(f"{url}&night=", "POST", "/stop", X_Upnotch="1")[0] == 200
    assert not project.run("status")["stop_requested"]
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    page.wait_for_selector("text=A stop is requested")
    project.release()
    ended = running.wait().ok()
    assert (ended["ended"], ended["run"]["experiment"]) == ("stop_requested", 22)
    page.wait_for_selector("#state:has-text('Stopped at')")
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


@pytest.mark.slow
def test_the_first_screen_says_how_each_night_has_ended_and_how_to_go_on(started, visit, at_each_width):
    _, url = watch(started)
    page = visit(url)
    page.click("text=Ask the agent to stop")
    page.wait_for_selector("text=A stop is requested")
    assert list(at_each_width(page, "stopping"))
    refused = "echo '401 <i>invalid x-api-key</i>' >&2; exit 1"
    kill = """kill -9 $(sed 's/.*"pid": \\([0-9]*\\).*/\\1/' ../../../activity)"""
    stop = f"{sys.executable} -m upnotch -C {started.root} stop; cost 80"
    command = agent(started, refused, "cost 90", kill, stop, *["true"] * 5)

    def first_screen(state, why):
        page.wait_for_selector(f"#state > p > b:text-is('{state}')")
        page.wait_for_selector("#stop", state="detached")
        assert re.match(
            rf"(?i){state} (at|some time after) \d{{4}}-\d\d-\d\d \d\d:\d\d .*\n.*{why}", page.inner_text("#state")
        )
        assert page.title().startswith(state) and re.search(f"{state} .*{why}", text_of("report"))
        for _ in at_each_width(page, f"ending-{state}"):
            assert page.eval_on_selector("#state", IS_ON_SCREEN)
        return shlex.split(page.inner_text("#go-on .command"))

    def text_of(*args):
        return started.run(*args, as_json=False).stdout

    # The click on the idle page does not end this night. Its key does.
    assert started.run(*command, "--iterations", 1)["ended"] == "agent_unusable"
    program, *go_on = first_screen("Agent refused", "key was refused")
    assert "<i>invalid x-api-key</i>" in page.inner_text("#state") and "yet" not in page.inner_text("#result")
    assert program == "upnotch" and started.run(*go_on).ok()["counts"]["keep"] == 1
    assert first_screen("Finished", "1 iteration")[1:] == go_on
    started.run(*command)
    first_screen("Killed", "killed")
    started.run(*command).ok()
    first_screen("Stopped", "a stop was requested")
    started.run(*command, "--hours", 1e-9).ok()
    first_screen("Out of budget", "the time is up")
    started.run(*command)
    first_screen("Gave up", "made no edit")
    started.run("run", "--agent-command", f"git -C {started.root} branch -D upnotch/t")
    first_screen("Failed", "restores its deleted branch")
    assert "Failed at" in text_of("status")
    # A night may also end in its baseline, and then has no run to leave a note in.
    started.git("switch", "main")
    started.cost("none")
    started.commit()
    started.run("run", "--tag", "u", "--agent-command", "true").refused()
    page.wait_for_selector("#failed-start:has-text('before any experiment')")
    assert "before any experiment" in text_of("report") and list(at_each_width(page, "failed-start"))


@pytest.mark.slow
def test_it_follows_a_second_run_and_never_mixes_the_two(started, visit, at_each_width, monkeypatch):
    started.attempt(80, text="of the first run").kept()
    _, url = watch(started)
    page = visit(url)
    page.click("#k1 > summary")

    def shown(*args):
        return started.run(*args).ok()["run"]["tag"]

    # The first run's branch stays checked out.
    _, _, _, *flags = agent(started, 'cost 40; until [ -e "$here/released" ]; do sleep 0.21; done')
    running = started.spawn_until("sleep 0.21", "run", "--tag", "second", "--iterations", 1, *flags)
    page.wait_for_selector("#top:has-text('upnotch/second')")
    page.wait_for_selector("#now:has-text('the agent is at work')")
    assert "of the first run" not in page.inner_text("main") and shown("report") == shown("status") == "second"

    # By keyboard alone, past Stop, to the first run. Its page has neither the other's lanes nor its button.
    page.reload()
    page.wait_for_selector("#stop")
    for key in ("Tab", "Tab", "Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    page.wait_for_selector("#now:has-text('Another run is going: second')")
    assert "of the first run" in page.inner_text("#kept") and "second (running)" in page.inner_text("#runs")
    assert not page.locator("#stop, #doing").count() and list(at_each_width(page, "other-run"))
    page.click("#runs > summary")
    page.click("text=Follow whichever")
    started.release()
    running.wait().ok()
    page.wait_for_selector("#state:has-text('Finished')")
    report = started.run("report").ok()
    assert "cost 40" in page.inner_text("#kept") and report["other_runs"] == [{"tag": "t", "state": "idle"}]
    assert report["life"]["ended"] == "iterations" and "/second/" in started.run("show", 3).ok()["ref"]
    started.git("switch", "main")
    started.git("switch", "upnotch/t")
    page.wait_for_selector("#kept:has-text('of the first run')")

    # On a phone, each lane's idea can still be read.
    monkeypatch.setenv("UPNOTCH_HOME", str(started.home))
    repo = Repository(started.root, lambda _: None)
    lane = {"agent": "codex", "step": "waiting for its verdict", "description": "<i>hoist</i> the lookup out of a loop"}
    with repo.locked("run"):
        repo.announce("lint", tag="t", lanes=[lane | {"lane": n, "iteration": n + 4} for n in (1, 2, 3)])
        page.wait_for_selector("#now:has-text('lane 2, codex Experiment 6: waiting for its verdict <i>hoist</i>')")
        for size in at_each_width(page, "lanes"):
            idea = page.locator("#doing q").last.bounding_box()
            assert idea["width"] > 200 and idea["x"] + idea["width"] < size["width"]
