"""`report --html`."""

import html
import math
import re
import subprocess
import sys

import long_run
import msgspec
import pytest

from upnotch.core.config import Decide, Measure
from upnotch.ledger.records import Attempt
from upnotch.ledger.store import Ledger
from upnotch.repo.git import Git
from upnotch.report.page import chart, diffs
from upnotch.report.page.change import PageChange
from upnotch.report.page.render import Page
from upnotch.runs import trajectory
from upnotch.runs.repository import Repository
from upnotch.verdict.decision import Decision
from upnotch.verdict.facts import Facts, Survey
from upnotch.verdict.findings import Findings, Measured, conclude
from upnotch.verdict.series import Pair
from upnotch.verdict.tally import Tally
from upnotch.verdict.terms import Terms

MARKUP = "<img src=x onerror=alert(1)></details><script>alert(2)</script> {{ 7 * 7 }} &amp;"
KEY = "correct-horse-<battery>-staple-42"


def write(project, *flags):
    """The JSON, and the page's words."""
    file = project.folder / "report.html"
    result = project.run("report", "--html", file, *flags).ok()
    text = re.sub(r"(?s)<style>.*?</style>|<[^>]*>", "", file.read_text(encoding="utf-8"))
    return result.json, " ".join(html.unescape(text).replace("\N{MINUS SIGN}", "-").split())


@pytest.mark.slow
def test_the_page_in_a_browser(project, visit):
    project.metric(goal=f"Cost less {MARKUP}", gates={"test": "! grep broken src/main.sh"}).baseline()
    project.write("src/huge.txt", "a line\n" * 50_000)
    project.write("src/vast.txt", "x" * 3_000_000)
    (project.root / "src/blob.bin").write_bytes(b"\0\1\2")
    project.attempt(90, text="bulk").kept()
    project.attempt(45, f"# {MARKUP} \u202e {KEY}", text=f"{MARKUP} {KEY}").kept()
    project.attempt(60, text="slower")
    project.attempt(1, f"# broken {MARKUP}", text="wrong")
    project.attempt(1, "exit 7", text="crashes")
    project.write("autoresearch-lessons.md", f"\ufeffMind {MARKUP}\r\n\r\n## Mine\r\n- **Pattern:** `{MARKUP}`\r\n")
    next(project.home.glob("*/run-*/logs/1.1.pairs.json")).unlink()
    project.env["SOME_API_KEY"] = KEY
    before = project.head(), project.changes(), project.git("for-each-ref")
    data, words = write(project)
    assert (project.head(), project.changes(), project.git("for-each-ref")) == before
    assert data["verified_score"] == pytest.approx(0.45) and "battery" not in words

    page = visit(f"file://{data['html']}")
    assert page.inner_text("h1") == f"Cost less {MARKUP}" and not page.locator("img, script").count()
    assert re.search(r"(?s)Verified gain.*55\.0%.*100 → 45.*Exact", page.inner_text("#result"))
    assert re.search(r"(?s)2 kept, 2 discarded or failed, 1 crashed.*Time.*\d s.*Money", page.inner_text("#spent"))
    shapes = [use.get_attribute("href") for use in page.locator(".plot use").all()]
    assert sorted(shapes) == ["#m-crash", "#m-discard", "#m-keep", "#m-keep", "#m-refused", "#m-verified"]
    assert re.search(r"(?s)Failed the tests.*wrong.*# broken <img.*worse.*slower.*Crashed", page.inner_text("#refused"))
    page.click("#r4 summary")
    assert f"+# broken {MARKUP}" in page.inner_text("#r4 .diff") and page.locator("#refused .diff").count() == 3
    page.reload()
    assert MARKUP in page.inner_text("#lessons") and "upnotch report --verify --tag t" in page.inner_text("#repeat")

    # By keyboard alone: past the links, to the largest keep.
    for _ in range(page.locator("nav a").count() + 1):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    keep = page.inner_text("#k2")
    assert f"+# {MARKUP} <U+202E> [key hidden]" in keep and re.search(r"1\s+90\s+45", keep)
    page.click(".plot a[href='#keep-1']")
    page.wait_for_selector("#keep-1")
    keep = page.inner_text("#k1")
    assert "src/blob.bin\nnew file mode 100644\nA binary file" in keep and "more lines: upnotch show 1" in keep
    assert "no longer in the logs" in keep and len(words) < 20_000

    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 320, "height": 600})
    assert page.evaluate(background) != light and page.evaluate("document.documentElement.scrollWidth") == 320


@pytest.mark.slow
def test_only_a_fresh_measurement_of_the_measure_commit_is_called_verified(project):
    luck = project.folder / "luck"
    project.metric(sandbox="off").baseline()
    assert "No experiments yet" in write(project)[1]
    project.attempt(101)
    assert "Nothing was kept" in write(project)[1]
    luck.write_text("50")
    project.attempt(f"$(cat '{luck}')").kept()
    luck.write_text("nothing")
    data, words = write(project)
    assert "could not be verified" in data["warnings"][0] and "Estimate, not verified≈ -50.0%" in words
    luck.write_text("95")
    assert "Verified gain -5.0%" in write(project)[1]
    luck.write_text("120")
    assert "Verified gain -5.0%" in write(project)[1]
    words = write(project, "--verify")[1]
    assert "worse than the baseline +20.0%" in words and "Verified gain" not in words

    project.attempt(30).kept()
    running = project.hold(20, "try", "under way")
    data, words = write(project)
    assert "verified_score" not in data and "Estimate, not verified≈ -70.0%" in words
    assert re.search("Still going.*under way", words)
    project.release()
    running.wait().kept()


@pytest.mark.slow
def test_a_rising_metric_that_passes_zero(project):
    project.metric(-4, {"direction": "higher"}).baseline()
    for value in (0, 6):
        project.attempt(value)
    words = write(project)[1]
    assert "Verified gain +10 cost: -4 → 6" in words and "higher is better" in words
    assert "-4 → 0, exact" in words and "0 → 6, exact" in words


@pytest.mark.slow
def test_a_noisy_rising_metric_on_a_phone_and_by_keyboard(project, visit, at_each_width):
    project.metric("$((2000 + UPNOTCH_SEED % 20))", {"direction": "higher"}, goal="Serve more requests").baseline()
    subprocess.run([sys.executable, long_run.__file__, project.root, "150", "0.1"], env=project.env, check=True)
    project.run("notes", f"Caching loses. {MARKUP}").ok()
    data, words = write(project, "--no-verify")
    printed = project.run("report", as_json=False).stdout
    page = visit(f"file://{data['html']}")

    # The counts and the total agree, in every part of the page and in the text.
    kept, discarded, crashed = data["counts"].values()
    counts = f"{kept} kept, {discarded} discarded or failed, {crashed} crashed"
    assert counts in printed and counts in page.inner_text("#spent") and f"Not kept {150 - kept} " in words
    assert sum(map(int, page.locator("#refusals > details > summary > b").all_inner_texts())) == 150 - kept
    assert page.locator("#refused .diff").count() == 150 - kept and page.locator("#kept .diff").count() == kept
    total = float(re.search(r"Total score 0\.\d+ \(\+(.*?)%\)", printed)[1])
    assert float(re.fullmatch(r"≈ \+(.*)%", page.inner_text("#result .big"))[1]) == pytest.approx(total, abs=0.06)
    assert words.count(long_run.WARNING) == printed.count(f"On every keep: {long_run.WARNING}") == 1
    assert "Lint\n\nUnchecked on every keep. There is no lint gate." in page.inner_text("#checks")
    assert "3 steps from experiment 46" in words and "3 detours took 9 experiments" in printed
    assert MARKUP in page.inner_text("#notes") and not page.locator("img, script, .flag").count()

    # Tab goes down the page, and each stop shows on the screen, with a ring.
    focus = """() => { const node = document.activeElement, box = node.getBoundingClientRect();
        const isSeen = box.top >= 0 && box.bottom <= innerHeight + 1;
        return [box.top + scrollY, isSeen, getComputedStyle(node).outlineStyle] }"""
    for _ in at_each_width(page, "noisy"):
        page.click("h1")
        stops = []
        for _ in range(page.locator("nav a").count() + kept + 4):
            page.keyboard.press("Tab")
            stops.append(page.evaluate(focus))
        assert stops == sorted(stops) and {(is_seen, ring) for _, is_seen, ring in stops} == {(True, "solid")}
    # Only keeps are drawn over the stairs.
    assert page.evaluate("""[...document.querySelectorAll(".plot svg:has(> .stairs) ~ use")].length""") == 0


@pytest.mark.slow
def test_cases_a_hold_out_a_drop_and_an_amend(project, visit, at_each_width):
    judge = '. src/a.sh; . src/b.sh; echo "CASE first=$((a > 0))"; echo "CASE last=0 got <b>7</b>"; '
    project.metric(measure={"direction": "higher"}, holdout={"command": "sh bench.sh 2"})
    project.write("bench.sh", judge + 'echo "METRIC cost=$(((200 + a + b) * ${1:-1}))"\n')
    for name in "ab":
        project.write(f"src/{name}.sh", f"{name}=0\n")
    project.baseline()
    for name, value in ("b", 100), ("a", 50):
        project.write(f"src/{name}.sh", f"{name}={value}\n")
        project.run("try", f"raise {name}").kept()
    project.write("src/b.sh", "echo 'KeyError: b'; seq 40; exit 1\n")
    project.run("try", "a slip").expect("CRASH", "measurement_failed", "KeyError: b")
    # The later keep holds, though the hold-out was better with the dropped one.
    assert [row["status"] for row in project.run("drop", 1).ok()["keeps"]] == ["DISCARD", "KEEP"]
    project.edit("upnotch.toml", "Cost less", "Score more")
    project.run("amend").ok()
    data, _ = write(project)
    page = visit(f"file://{data['html']}")
    assert re.search(r"(?s)Verified on the hold-out.*\+25\.0%.*400 → 500", page.inner_text("#holdout"))
    assert re.search(r"(?s)\+25\.0%.*200 → 250", page.inner_text("#result"))
    assert re.search(r"(?s)amended at.*dropped keep 1", page.inner_text("#course"))
    assert re.search(r"(?s)1 of 2 fails now.*last.*got <b>7</b>", page.inner_text("#cases"))
    assert "+b=100" in page.text_content("#why-dropped") and page.inner_text("#r3 pre b") == "KeyError: b"
    for summary in page.locator("#k2 > summary, #r3 summary").all():
        summary.click()
    assert list(at_each_width(page, "amended")) and "fixed" in page.inner_text("#k2")
    # A plain report has the measurement that the page has stored.
    printed = project.run("report", as_json=False).stdout
    assert all(phrase in printed for phrase in ("Verified on the hold-out", "(+25.00%; exact", "dropped keep 1"))


def test_a_bad_destination_is_refused_and_nothing_is_lost(started):
    (started.root / "link.html").symlink_to("README.md")
    for name, phrase in ("src", "plain"), ("link.html", "plain"), ("README.md", "git tracks"), ("bench.sh/a", "folder"):
        started.run("report", "--html", name).refused(phrase)
    assert started.changes() == ["?? link.html"]


@pytest.mark.slow
def test_a_long_run_with_the_longest_descriptions_stays_under_the_limit(started):
    subprocess.run([sys.executable, long_run.__file__, started.root, "3700", "0.3", "300"], env=started.env, check=True)
    data, words = write(started, "--no-verify")
    assert 6e6 < (started.folder / "report.html").stat().st_size < 8.5e6
    best = min((row for row in data["experiments"] if row["status"] == "KEEP"), key=lambda row: row["score"])
    assert f"Commit {best['commit']}" in words and "room for the diffs of the largest" in words
    # The rarest reason is there in full, though the commonest is cut.
    crashes = [row for row in data["experiments"] if row["status"] == "CRASH"]
    assert all(f"idea {row['iteration']}:" in words for row in crashes) and "no room for the first" in words


def test_hundreds_of_benchmarks(started, monkeypatch):
    monkeypatch.setenv("UPNOTCH_HOME", str(started.home))
    survey = Survey("ns", {f"test_parse[{n}]": 1e3 * n for n in range(1, 301)})
    monkeypatch.setattr(Ledger, "facts", lambda *_: msgspec.json.encode(Facts(survey=survey)))
    long_run.extend(started.root, 3, keep_rate=1)
    repo = Repository(started.root, print)
    page = Page(repo).render(repo.run())
    table = page.partition('id="benchmarks"')[2].partition("</section>")[0]
    assert table.count("test_parse[") == 300 and "275 more" in table and "geometric mean of 300 benchmarks" in page
    assert page.count("And 285 more") == 3


def change_of(higher, **benchmarks):
    terms = Terms(Decide(), list(benchmarks), higher=higher)
    noise = (0.99, 1.01, 1, 0.995, 1.005, 1)
    pairs = [Pair({name: (old, new * by) for name, (old, new) in benchmarks.items()}) for by in noise]
    return PageChange.of(
        conclude(Findings(Measured(Decision("improved"), Tally(pairs, terms), 6, ""))).scored(terms.focus), higher
    )


@pytest.mark.parametrize(
    ("higher", "old", "new", "text"),
    [
        (False, 100, 80, "-20.0%"),
        (True, 80, 100, "+25.0%"),
        (False, -10, -15, "-5"),
        (True, -10, 5, "+15"),
        (True, 0, 3, "+3"),
        (False, 10, -5, "-15"),
        (False, 1e6, 10, "-99.999%"),
        (True, 1, 5000, "+499,890%"),
    ],
)
def test_a_change_is_told_in_the_numbers_own_direction(higher, old, new, text):
    change = change_of(higher, only=(old, new))
    assert str(change).replace("\N{MINUS SIGN}", "-") == text and change.is_proven and change.is_better
    assert change.bounds[0] < new < change.bounds[1] and change.bounds == pytest.approx((new, new), rel=0.03)


def test_many_benchmarks_and_noise():
    change = change_of(False, **{f"b{n}": (10 * n, 5 * n) for n in range(1, 300)})
    assert change.after / change.before == pytest.approx(0.5, rel=1e-3)
    assert not change_of(False, only=(100, 99.9)).is_proven


def row(number, status, metric, before, iteration=None):
    fields = dict.fromkeys(Attempt._fields) | {"id": number, "iteration": iteration or number, "status": status}
    return Attempt(**fields | {"metric": metric, "delta": before - metric, "score": 0.5})


@pytest.mark.parametrize(
    "values", [(0,), (5, 5), (1e308, -1e308), (1e-320, 5e-324), (1e9, 1e9 - 1), (1e12, 1), (500, 10), (-3, 0, 4)]
)
def test_any_values_get_a_scale(values):
    rows = [row(n, "KEEP", value, values[max(n - 1, 0)]) for n, value in enumerate(values)]
    found = chart.staircase(trajectory.points(Measure("metric"), rows), False, None)
    assert len({label for _, label in found.y_ticks}) == len(found.y_ticks) >= 1
    assert all(0 <= mark.y <= 100 and math.isfinite(mark.x) for mark in found.marks)


def test_a_noisy_metric_is_drawn_from_its_paired_changes():
    # Each verdict had kinder seeds than the one before, and the fresh measurement the kindest.
    rows = [row(0, "BASELINE", 100, 100), row(1, "KEEP", 81, 90), row(2, "KEEP", 63, 70)]
    points = trajectory.points(Measure("metric"), rows)
    assert [point.best for point in points] == pytest.approx([100, 90, 81])
    found = chart.staircase(points, False, PageChange(50, 40.5))
    assert found.verified == [found.marks[-1].y]


def test_a_wild_discard_does_not_flatten_the_stairs_and_a_late_keep_does_not_turn_them_back():
    rows = [
        row(0, "BASELINE", 100, 100),
        row(9, "KEEP", 80, 90, iteration=1),
        row(2, "KEEP", 90, 100),
        row(3, "DISCARD", 1e6, 90),
    ]
    points = trajectory.points(Measure("metric"), rows)
    found = chart.staircase(points, False, None)
    places = [float(x) for x in re.findall(r"H([\d.]+)", found.path)]
    assert points[-1].best == 80 and places == sorted(places)
    assert "above" in found.shapes and max(mark.y for mark in found.marks) - found.baseline > 50


def test_each_diff_is_its_own_experiments_and_one_that_git_has_lost_is_empty(project):
    commits = []
    for text in ("a", "=", "c"):
        project.write("file", f"{text}\n")
        commits.append(project.commit())
    first, second, third = commits
    pairs = [(first, third), (first, "1" * 40), (second, second), (second, third), ("1" * 40, third)]
    rows = [row(1, "FAIL", 0, 0)._replace(base_commit=old, candidate_commit=new) for old, new in pairs]
    found = [[line.text for line in diff.lines[2:]] for diff in diffs.of_rows(Git(project.root), rows)]
    assert found == [["-a", "+c"], [], [], ["-=", "+c"], []]


def test_a_line_of_a_diff_cannot_pose_as_a_header():
    text = "diff --git a/a b b/a b\nindex 1..2\n--- a/a b\n+++ b/a b\n@@ -1 +1 @@\n--- a/x\r\n+++ b/x\n"
    assert diffs.parse(text).lines == [("file", "a b"), ("hunk", "@@ -1 +1 @@"), ("del", "--- a/x"), ("add", "+++ b/x")]
