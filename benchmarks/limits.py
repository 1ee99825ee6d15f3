"""What ten times the files or the benchmarks cost, and input past each limit, under caps on memory and CPU time."""

import resource

from common import WORK, Project, install
from known_answer import ROUNDS, TESTS, library, write_fixture

MEGABYTES, SECONDS = 1000, 120
MANY = "\n\nimport pytest\n\n\n@pytest.mark.parametrize('n', range({}))\ndef test_many(benchmark, n):\n"
METRIC = 'scope = ["m.sh"]\n[measure]\nkind = "metric"\ncommand = "sh m.sh"\n'


def costs(programs, files, benchmarks):
    project = write_fixture(Project(WORK / f"{files}-{benchmarks}", programs))
    for number in range(files):
        (folder := project.root / f"data/{number // 50}").mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.txt").write_text(f"{number}\n" * 200)
    many = MANY.format(benchmarks - 1) + "    benchmark(scramble, 123_456 + n)\n"
    (project.root / "tests/test_lib.py").write_text(TESTS + many)
    project.commit()
    steps = [project.upnotch("init", "--python", programs / "python"), project.upnotch("baseline")]
    for rounds, number in ((ROUNDS, 4), (ROUNDS // 2, 8)):
        (project.root / "lib.py").write_text(library(rounds, number))
        steps.append(project.upnotch("try", "an edit"))
    cells = [f"{files:,}", benchmarks, *(f"{step['wall']:.1f}" for step in steps), f"{project.peak_mb:.0f}"]
    print(f"| {' | '.join(map(str, cells))} |", *(step["status"] for step in steps[2:]), flush=True)


def past_limits(programs):
    project = Project(WORK / "past", programs)
    project.root.mkdir()
    (project.root / "m.sh").write_text("echo 100")
    (project.root / "upnotch.toml").write_text(METRIC)
    project.commit()
    project.upnotch("baseline")
    for title, script, description in (
        ("100 MB of output", "yes | head -c 100000000; echo 1", "loud"),
        ("endless output", "yes", "louder"),
        ("a description of 100 kB", "echo 101", "long " * 20_000),
    ):
        (project.root / "m.sh").write_text(script)
        verdict = project.upnotch("try", description)
        print(f"{title}: {verdict['reason']} in {verdict['wall']:.1f} s, with at most {project.peak_mb:.0f} MB")
    (project.root / "upnotch.toml").write_text(METRIC + "#" * 10**8)
    refused = project.upnotch("compare", "HEAD", "HEAD", check=False)
    print(f"a config of 100 MB: {refused['reason']} in {refused['wall']:.1f} s")


def main():
    programs = install()
    # For each process from here on.
    resource.setrlimit(resource.RLIMIT_DATA, (MEGABYTES * 10**6,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS,) * 2)
    print("| files | benchmarks | init | baseline | DISCARD | KEEP | upnotch's MB |")
    for files, benchmarks in ((2000, 10), (20_000, 10), (2000, 100)):
        costs(programs, files, benchmarks)
    past_limits(programs)


if __name__ == "__main__":
    main()
