"""The compiler is off the clock, and what is measured is built from the commit."""

import json

import pytest
from npm import needs_node
from support import needs

from upnotch.languages import compilers
from upnotch.languages.javascript.builds import WITH_PACKAGES

SOURCES = ["main.c", "main.go", "src/main.rs", "src/index.ts", "Main.java"]
FILES = {"package.json": json.dumps({"scripts": {"bench": "tsc && node dist/bench.js", "build": "tsc"}})}


def split(command, sources=SOURCES):
    return compilers.split(command, lambda path: FILES.get(path, ""), sources)


@pytest.mark.parametrize(
    ("command", "build", "timed"),
    [
        ("make && ./prog 5", "make", "./prog 5"),
        ("gcc -O2 main.c && ./a.out < in > out", "gcc -O2 main.c", "./a.out < in > out"),
        ("cd app && make -j4; ./prog | sort", "cd app && make -j4", "cd app && ./prog | sort"),
        ("cargo run --release --bin x -- -n 5", "cargo build --release --bin x", None),
        ("cargo run -q input.txt", "cargo build -q", None),
        ("cargo test --release", "cargo test --no-run --release", None),
        ("go run -tags fast ./cmd/x -n 5", "go build -o ./.go-program -tags fast ./cmd/x", "./.go-program -n 5"),
        ("npm run build && node dist/x.js", "npm run build", "node dist/x.js"),
        ("npx tsc && node dist/x.js", "npx tsc", "node dist/x.js"),
        ("npm run bench", f"{WITH_PACKAGES} && tsc", f"{WITH_PACKAGES} && node dist/bench.js"),
        ("mvn -q package && java -jar target/x.jar", "mvn -q package", "java -jar target/x.jar"),
        ("cc main.c && for n in 1 2; do ./a.out $n; done", "cc main.c", "for n in 1 2; do ./a.out $n; done"),
        ("cd app && make && (./prog || true)", "cd app && make", "cd app && (./prog || true)"),
        ("mvn -q compile exec:java -Dexec.mainClass=Main", "mvn -q compile", None),
        ("./gradlew -q run --args 'a b'", "./gradlew -q classes", None),
        ("javac Main.java && java Main", "javac Main.java", "java Main"),
    ],
)
def test_the_build_is_taken_out_of_a_command(command, build, timed):
    assert split(command) == (build, timed or command)


@pytest.mark.parametrize(
    "command",
    ["make clean && make -j4", "cargo build --release", "npm run build && du -s dist", "tsc --noEmit && eslint ."],
)
def test_a_command_whose_point_is_the_build_stays_whole(command):
    assert split(command) is None


def test_make_is_the_work_where_nothing_in_scope_compiles():
    assert split("make report && python check.py", ["report.py"]) is None


def program(header, microseconds):
    return f'{header}\n#include <stdio.h>\n#include <unistd.h>\nint main() {{ usleep({microseconds}); puts("ok"); }}\n'


def c_project(project):
    """Its compiler takes a second longer where the source asks for that."""
    project.write("main.c", program("// slow to compile", 1000))
    project.write("tools/gcc", '#!/bin/sh\ngrep -q slow main.c && sleep 1\nexec cc "$@"').chmod(0o755)
    project.write("Makefile", "prog: main.c\n\ttools/gcc main.c -o prog\nrun: prog\n\t./prog\n")
    project.write(".gitignore", "prog\n")


@pytest.mark.slow
@needs("cc", "make")
@pytest.mark.parametrize("command", ["make -s && ./prog", "tools/gcc main.c -o prog && ./prog", "make -s run"])
def test_a_slower_program_that_compiles_sooner_is_not_kept(project, command):
    c_project(project)
    project.configure(scope=["main.c"], measure={"kind": "time", "command": command})
    assert project.baseline().warns("off the clock")
    project.write("main.c", program("", 300_000))
    assert project.run("try", "compile sooner").expect("DISCARD", "guard_regression")["score"] > 2


@pytest.mark.slow
@needs("cc")
def test_a_script_that_always_compiles_is_refused_unless_that_is_meant(project):
    project.write("main.c", program("", 1000))
    project.write("bench.sh", "cc main.c -o prog\n./prog")
    measure = {"kind": "time", "command": "sh bench.sh"}
    project.configure(scope=["main.c"], measure=measure)
    project.commit()
    project.run("baseline").refused("`cc main.c -o prog` on the clock", "`build`", "times_build")
    project.configure(scope=["main.c"], measure=measure | {"times_build": True})
    project.baseline()


@pytest.mark.slow
@needs("cc", "make")
def test_a_header_that_the_makefile_overlooks_is_built_in(project):
    project.write("cost.h", "#define COST 100")
    project.write("main.c", '#include <stdio.h>\n#include "cost.h"\nint main() { printf("%d\\n", COST); }')
    project.write("Makefile", "prog: main.c\n\tcc main.c -o prog\n")
    project.commit()
    assert project.run("init", "--verify", "./prog").ok()["config"]["gates"]["build"] == "make prog"
    project.baseline()
    project.write("cost.h", "#define COST 50")
    assert project.run("try", "halve").kept()["score"] == pytest.approx(0.5)


@pytest.mark.slow
@needs("cc", "make")
def test_new_flags_are_built_in_and_a_deleted_source_leaves_no_product(project):
    project.write("main.c", '#include <stdio.h>\nint main() { printf("%d\\n", COST); }')
    project.write("other.c", "int other;")
    project.write("Makefile", "CFLAGS = -DCOST=100\nprog: main.o other.o\n\tcc $^ -o prog\n")
    project.configure(
        scope=["*.c", "Makefile"], gates={"build": "make"}, measure={"kind": "metric", "command": "./prog"}
    )
    project.baseline()
    (project.root / "other.c").unlink()
    project.run("try", "drop a file").expect("CRASH", "typecheck_failed")
    project.edit("Makefile", "100", "50")
    assert project.run("try", "halve").kept()["score"] == pytest.approx(0.5)


@pytest.mark.slow
@needs_node(18)
@pytest.mark.parametrize("products", ["ignored", "committed", "never built"])
def test_init_builds_a_package_and_does_not_carry_it(project, products):
    scripts = {"build": "mkdir -p dist && cp src/index.js dist/"}
    project.write("package.json", json.dumps({"main": "dist/index.js", "scripts": scripts}))
    project.write(".gitignore", "" if products == "committed" else "dist")
    project.write("src/index.js", "module.exports = 100")
    project.write("bench/run.js", "console.log(require('..'))")
    if products != "never built":
        project.write("dist/index.js", "module.exports = 100")
    project.commit()
    config = project.run("init", "--verify", "node bench/run.js", "--scope", "src/").ok()["config"]
    assert (config["gates"]["build"], config["carry"]) == ("npm run build", [])
    project.baseline()
    project.write("src/index.js", "module.exports = 50")
    assert project.run("try", "halve").kept()["score"] == pytest.approx(0.5)


@pytest.mark.slow
@needs("cargo")
def test_init_writes_the_build_of_cargo_run(project):
    source = 'fn main() {{ std::thread::sleep(std::time::Duration::from_millis({})); println!("ok"); }}'
    project.write("Cargo.toml", '[package]\nname = "t"\nversion = "0.1.0"\nedition = "2021"')
    project.write(".gitignore", "target\nCargo.lock")
    project.write("src/main.rs", source.format(500))
    project.commit()
    assert project.run("init", "--time", "cargo run -q").ok()["config"]["gates"]["build"] == "cargo build -q"
    project.baseline()
    project.write("src/main.rs", source.format(1))
    assert project.run("try", "sleep less").kept()["score"] < 0.5
