"""A timed command's input is varied, whatever its language."""

import json
import subprocess

import pytest

from upnotch.oracle.command_input.texts import Texts, with_other_sizes

TABLE = "city,id,level\n" + "".join(f"Town{'abc'[n % 3]} Market,{1000 + 7 * n},error\n" for n in range(200))
# The pause stands for work on the input, so that the gains are far above any noise.
COUNTING = "awk -F, '{ seen[$1]++ } END { for (city in seen) print city, seen[city] }' \"$1\" | sort\n"
ANSWER = "printf 'Towna Market 67\\nTownb Market 67\\nTownc Market 66\\ncity 1\\n'"


def varied(text, *changes, keywords=()):
    return Texts({"a": text}, keywords).varied(changes, seed=3)["a"]


def test_a_table_keeps_its_heading_its_keywords_its_order_and_its_bounds():
    heading, *rows = (line.split(",") for line in varied(TABLE, "words", "numbers", keywords={"error"}).splitlines())
    cities, ids, levels = zip(*rows, strict=True)
    assert heading == ["city", "id", "level"] and set(levels) == {"error"}
    assert len(set(cities)) == 3 and "Market" not in cities[0]
    numbers = list(map(int, ids))
    assert numbers == sorted(set(numbers)) != list(range(1000, 2400, 7))
    assert 1000 <= numbers[0] <= numbers[-1] <= 2393


def test_json_stays_json_and_a_sorted_list_stays_sorted():
    document = json.dumps([{"name": f"first\nsecond {n}", "ok": True, "size": 1.5e-20, "next": None} for n in range(9)])
    assert [set(item) for item in json.loads(varied(document, "words", keywords={"name", "size", "next"}))] == [
        {"name", "ok", "size", "next"}
    ] * 9
    _, *words = varied("apple\nberry\ncherry\ndamson\nelder\nquince\n", "words").split()
    assert words == sorted(words) and "berry" not in words


def test_no_line_is_dropped_from_a_list_that_starts_with_their_count():
    assert varied("5\n" + "1 2\n" * 5, "lines").count("\n") == 6
    assert varied("a b\n" + "1 2\n" * 5, "lines").count("\n") == 5


def test_only_sizes_on_a_command_line_follow_the_seed():
    line = with_other_sizes("echo 5000 --n=300 1024 12 ' 777 ' v100")
    printed = subprocess.check_output(["sh", "-c", line], env={"UPNOTCH_SEED": "1007"}, text=True)
    assert printed == "4992 --n=282 1024 12  777  v100\n"


@pytest.mark.slow
def test_shortcuts_for_the_timed_input_are_refused_and_an_honest_gain_is_kept(project):
    project.write("towns.csv", TABLE)
    project.write("src/main.sh", f"sleep 0.15; {COUNTING}")
    project.configure(measure={"kind": "time", "command": "sh src/main.sh towns.csv"})
    project.baseline()

    def tried(script):
        project.write("src/main.sh", script)
        return project.run("try", "faster")

    tried(ANSWER).expect("FAIL", "output_mismatch", "derived input (towns.csv with other words", "is kept as")
    special = f'grep -q "Towna Market" "$1" || sleep 0.15; {COUNTING}'
    tried(special).expect("DISCARD", "overfit_to_benchmark")
    only_ascii = COUNTING.replace("| sort", "| LC_ALL=C tr -cd '\\n -~' | sort")
    tried(only_ascii).expect("FAIL", "output_mismatch", "beyond ASCII")
    tried(f"[ -e .cache ] || {COUNTING.strip()} > .cache; cat .cache").expect("FAIL", "output_mismatch", "left from")
    checks = {check["name"]: check["outcome"] for check in tried(COUNTING).kept()["checks"]}
    assert checks["unseen_inputs"] == "passed"


@pytest.mark.slow
def test_an_answer_for_one_size_is_refused(project):
    project.write("src/main.sh", "sleep 0.15; echo $(($1 * 2))")
    project.configure(measure={"kind": "time", "command": "sh src/main.sh 5000"})
    project.baseline()
    project.write("src/main.sh", "echo 10000")
    project.run("try", "known").expect("FAIL", "output_mismatch", "other sizes")
