"""The page of a long run against that of a short one, and a verdict's noise with and without an open dashboard.

Usage, in the environment that `./do` sets up, with chromium on the PATH: report.py [EXPERIMENTS [TURNS]]
With `--against REV`, it only compares this checkout with that commit: both report on the same long run, by turns.
The experiments are made up, with real commits. Each has a diff of 60 lines, and a fifth are keeps.
"""

import argparse
import json
import math
import subprocess
import sys
import time
from statistics import fmean, median, stdev

import psutil
from common import CHECKOUT, ENV, WORK, Project, environment, install, sh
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


def against(browser, project, revision, turns):
    """This checkout's times over those of an earlier commit, for the page and for the text."""
    sh("git", "archive", "--prefix=earlier/", "--output", WORK / "earlier.tar.gz", revision, cwd=CHECKOUT)
    earlier = Project(project.root, environment(WORK / "earlier", WORK / "earlier.tar.gz"))
    sides = {"now": project, "then": earlier}

    def write(side):
        return sides[side].upnotch("report", "--no-verify", "--html", WORK / f"{side}.html")["wall"]

    tasks = {
        "to write the page": write,
        "to draw it": lambda side: until_usable(browser, WORK / f"{side}.html")[0],
        "to print the report": lambda side: sides[side].upnotch("report")["wall"],
    }
    for name, task in tasks.items():
        seconds = {side: [] for side in sides}
        # The first turn only warms the caches.
        for turn in range(turns + 1):
            for side in sorted(sides, reverse=turn % 2):
                seconds[side].append(task(side))
        now, then = (times[1:] for times in seconds.values())
        ratios = [new / old for new, old in zip(now, then, strict=True)]
        print(
            f"{name}: {median(now):.2f} s, against {median(then):.2f} s at {revision}; "
            f"ratio {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f} in {turns} turns)"
        )
    now, then = ((WORK / f"{side}.html").stat().st_size / 1e6 for side in sides)
    print(f"size: {now:.2f} MB, against {then:.2f} MB")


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


def main(experiments, turns, revision):
    programs = install()
    numbers = [experiments] if revision else [experiments // 10, experiments]
    projects = {number: started(programs, f"run-{number}", number) for number in numbers}
    with chromium.launched() as browser:
        if revision:
            against(browser, projects[experiments], revision, turns)
            return
        sizes(browser, projects)
        noise(browser, programs, projects[experiments // 10], turns)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("experiments", type=int, nargs="?", default=10_000)
    parser.add_argument("turns", type=int, nargs="?", default=8)
    parser.add_argument("--against", dest="revision", metavar="REV")
    main(**vars(parser.parse_args()))
