"""How Go's journal becomes cases, and how those are written as source."""

from upnotch.languages.go.calls import changes, notation, signatures
from upnotch.languages.go.calls.history import History
from upnotch.languages.go.calls.journal import Journal
from upnotch.languages.go.calls.overlay import Function, Report
from upnotch.oracle.portable import schema
from upnotch.oracle.recorder import Listing

BYTE = {"kind": "uint8", "source": "uint8", "pkg": "", "name": "uint8", "bits": 8, "options": []}
BYTES = {"kind": "slice", "source": "[]uint8", "pkg": "", "name": "", "elem": BYTE}


def made_by(index):
    return schema.reference(index, [[False, 0]])


def entry(name, *args, turn=0, **more):
    return {"key": f"a.b/set {name}", "args": list(args), "timed": turn > 0, "round": turn, **more}


def benchmark_case(*entries, with_effects=()):
    journal = Journal(list(entries), has_passed=True, has_loop=True, reach={"1"})
    return History(journal, Report({}, [], {}), with_effects).benchmark_case()


def test_a_benchmark_keeps_its_set_up_and_one_of_each_round():
    steps, problem = benchmark_case(
        entry("New"),
        entry("Set.Has", made_by(0), "a", turn=1),
        entry("New"),
        entry("Set.Add", made_by(2), "a", changed=[made_by(2)]),
        entry("Set.Len", made_by(2)),
        *(entry("Set.Has", made_by(2), word, turn=turn) for turn, word in enumerate("aba", start=2)),
    )
    assert not problem
    assert [(step["name"], step["args"], step["timed"]) for step in steps] == [
        ("set.New", [], False),
        ("set.Set.Add", [made_by(0), "a"], False),
        ("set.Set.Has", [made_by(0), "b"], True),
        ("set.Set.Has", [made_by(0), "a"], True),
    ]


def test_an_object_whose_maker_writes_files_is_not_replayed():
    steps, problem = benchmark_case(entry("Open"), entry("Set.Len", made_by(0), turn=1), with_effects={"a.b/set Open"})
    assert not steps
    assert "write files" in problem


def test_bytes_are_a_text_that_may_be_nil_or_invalid():
    assert signatures.type_of(BYTES) == ["optional", ["bytes"]]
    steps, _ = benchmark_case(entry("Sum", 'é\udcff"\n', turn=1))
    known = {"a.b/set Sum": {"parameters": [BYTES], "results": [BYTE]}}
    code = notation.write_code(Listing([], steps, set(), []), known, [], "")
    assert code[1:4] == [
        'import ("a.b/set"; "fmt")',
        "func main() {",
        '    fmt.Println(set.Sum([]byte("é\\xff\\"\\n")))',
    ]


def test_a_generator_is_written_with_the_seed_that_its_text_gives():
    steps, _ = benchmark_case(entry("Pick", ["stream", ["a\udcff"], "*rand.Rand"], turn=1))
    code = notation.write_code(Listing([], steps, set(), []), {}, [], "")
    assert '"math/rand"' in code[1]
    assert code[3] == "    fmt.Println(set.Pick(rand.New(rand.NewSource(352))))"


def report(functions, **declarations):
    def described(sources):
        return {
            f"a.b/id {name}": Function(source, dict.fromkeys(source.split(), True), *[False] * 6, {})
            for name, source in sources.items()
        }

    return Report({}, [], described(functions), described(declarations))


def test_a_change_reaches_the_functions_that_name_what_it_edits():
    functions = {"New": "random", "random": "source", "ID.String": "encode", "encode": "slowly", "pool.Read": "a"}
    old = report(functions, source="pool", pool="struct")

    def reaches_new(edits, **declarations):
        new = report(functions | edits, **{"source": "pool", "pool": "struct", **declarations})
        return "a.b/id New" in changes.reaching(old, new)

    assert not reaches_new({"encode": "table"}, table="bytes", init="table")
    assert reaches_new({"random": "source twice"}) and reaches_new({}, source="counter")
    assert reaches_new({}, init="source") and reaches_new({"pool.Read": "zeros"})
