"""The page of a long run against that of a short one, and a verdict's noise with and without an open dashboard.

Usage, in the environment that `./do` sets up, with chromium on the PATH: report.py [EXPERIMENTS [TURNS]]
The experiments are made up, with real commits: a fifth are keeps, each with a diff of 60 lines.
"""

import json
import math
import subprocess
import sys
import time
from statistics import fmean, median, stdev

import psutil
from common import CHECKOUT, ENV, WORK, install, sh
from known_answer import fixture, library

sys.path.append(str(CHECKOUT / "tests"))
import chromium
import long_run


def started(programs, name, experiments):
    project = fixture(programs, name)
    sh(programs / "python", long_run.__file__, project.root, experiments)
    return project


def until_usable(browser, file):
    """Seconds until the page is drawn, and then until a keep and the longest list of refusals have opened."""
    page, times = browser.new_page(), []
    clicks = ("#keeps > details >> nth=0", "#why-no_significant_improvement")
    for act in (lambda: page.goto(f"file://{file}"), lambda: [page.click(f"{one} >> summary") for one in clicks]):
        start = time.perf_counter()
        act()
        page.evaluate("new Promise(drawn => requestAnimationFrame(() => setTimeout(drawn)))")
        times.append(time.perf_counter() - start)
    page.close()
    return times


def sizes(browser, projects):
    seconds = {number: [] for number in projects}
    for _ in range(3):
        for number, project in projects.items():
            seconds[number].append(project.upnotch("report", "--no-verify", "--html", WORK / f"{number}.html")["wall"])
    for number in projects:
        file = WORK / f"{number}.html"
        drawn, opened = until_usable(browser, file)
        print(
            f"{number} experiments: {median(seconds[number]):.2f} s, {file.stat().st_size / 1e6:.2f} MB; "
            f"drawn in {drawn:.2f} s, and two parts opened in {opened:.2f} s"
        )
    short, long = map(median, seconds.values())
    print(f"time ratio {long / short:.1f} (at most 12)")


def spreads(project, number):
    """The log scores of the pairs of one verdict on an edit that changes nothing."""
    (project.root / "lib.py").write_text(library(3000, 4 * number))
    run = project.upnotch("try", "a comment")["run"]
    folder = WORK.joinpath(run["worktree"]).parent.parent
    pairs = json.loads((folder / f"logs/{run['experiment']}.1.pairs.json").read_text())
    return [math.log(new / old) for pair in pairs for old, new in pair["benchmarks"].values()]


def noise(browser, programs, project, turns):
    found, numbers, shares = {False: [], True: []}, iter(range(1, 10**6)), []
    for turn in range(turns):
        for is_open in (True, False) if turn % 2 else (False, True):
            if not is_open:
                found[False] += spreads(project, next(numbers))
                continue
            argv = [programs / "upnotch", "watch", "--port", "0", "--json"]
            with psutil.Popen(argv, cwd=project.root, env=ENV, stdout=subprocess.PIPE) as server:
                page = browser.new_page()
                page.goto(json.loads(server.stdout.readline())["url"])
                page.wait_for_selector("#stop")
                cpu, start = sum(server.cpu_times()[:2]), time.perf_counter()
                found[True] += spreads(project, next(numbers))
                shares.append((sum(server.cpu_times()[:2]) - cpu) / (time.perf_counter() - start))
                page.close()
                server.terminate()
    for is_open, effects in found.items():
        print(
            f"dashboard {'open' if is_open else 'closed'}: {len(effects)} pairs, standard deviation "
            f"{stdev(effects):.2%}, median size {median(map(abs, effects)):.2%}"
        )
    # By the pairs' mean size, which one wild pair upsets less than it would an F test.
    closed, opened = ([abs(effect) for effect in effects] for effects in found.values())
    ratio = fmean(opened) / fmean(closed)
    reach = math.exp(2 * math.sqrt(sum((stdev(side) / fmean(side)) ** 2 / len(side) for side in (closed, opened))))
    print(f"noise open / closed {ratio:.2f} (95% interval {ratio / reach:.2f} to {ratio * reach:.2f})")
    print(f"the server took {fmean(shares):.1%} of one core")


def main(experiments=10_000, turns=8):
    programs = install()
    projects = {number: started(programs, f"run-{number}", number) for number in (experiments // 10, experiments)}
    with chromium.launched() as browser:
        sizes(browser, projects)
        noise(browser, programs, projects[experiments // 10], turns)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
