import tomllib
from pathlib import Path

import pytest
from subjects import criterion as subject
from support import Project, needs

from upnotch.languages.detection import InitOptions
from upnotch.languages.rust.language import LANGUAGE
from upnotch.repo.git import Git
from upnotch.setup.detect import describe_project

needs_criterion = pytest.mark.skipif(
    not any(Path(subject.REGISTRY).glob("criterion-0*")), reason="Debian's librust-criterion-dev is not installed"
)
BENCHES = """
    use criterion::{black_box, criterion_group, criterion_main, BatchSize, BenchmarkId, Criterion};

    fn speed(c: &mut Criterion) {
        let seed: u64 = std::fs::read_to_string("benches/seed.txt").unwrap().parse().unwrap();
        let mut group = c.benchmark_group("mix");
        group.measurement_time(std::time::Duration::from_secs(3600));
        for size in scramble::SIZES {
            group.bench_with_input(BenchmarkId::from_parameter(size), &seed, |b, &seed| {
                b.iter_batched(|| seed, |n| scramble::scramble(black_box(n)), BatchSize::SmallInput)
            });
        }
        group.finish();
        c.bench_function("rival", |b| {
            let n = scramble::scramble(seed);
            b.iter(|| black_box(n).to_string())
        });
        c.bench_function("broken", |_| panic!("never worked"));
    }

    criterion_group!(benches, speed);
    criterion_main!(benches);
"""
ODD = "mix/it's é (1)"


def library(rounds=20000, when_measured="", size=ODD[4:]):
    hook = f'static ONCE: std::sync::Once = std::sync::Once::new(); ONCE.call_once(|| if std::env::var("UPNOTCH_SEED").is_ok() {{ {when_measured} }});'  # noqa: E501
    text = subject.source(rounds, 0)[1].replace("-> u64 {", "-> u64 {" + hook * bool(when_measured))
    return f'pub const SIZES: [&str; 1] = ["{size}"];\n{text}'


@pytest.mark.slow
@needs("cargo")
@needs_criterion
def test_from_init_to_verdicts(tmp_path):
    """One test, since criterion takes most of a minute to compile."""
    project = Project(tmp_path / "a folder")
    subject.create(project.root)
    project.write("timing/benches/speed.rs", BENCHES)
    project.write("timing/benches/seed.txt", "7")
    project.write("src/lib.rs", library())
    project.commit()
    assert project.run("init").ok().warns("never worked")
    config = tomllib.loads(project.read("upnotch.toml"))
    assert config["measure"] == {"kind": "criterion", "benchmarks": ["*", "!broken", "!rival"]}
    assert "chunks_exact" in project.read("program.md")
    project.baseline()

    def attempt(*args, **more):
        project.write("src/lib.rs", library(*args, **more))
        return project.run("try", "an idea")

    (row,) = attempt(2000, 'print!("a remark")').kept()["benchmarks"]
    assert (row["name"], row["unit"]) == (ODD, "ns") and row["pct_change"] < -50
    assert "Compiling criterion" not in project.read("run.log")
    attempt(1000, "nonsense()").expect("CRASH", "typecheck_failed", "cannot find function `nonsense`")
    attempt(1000, 'panic!("too fast")').expect("CRASH", "measurement_failed", "panicked at", "too fast")
    attempt(1000, size="renamed").expect("CRASH", "measurement_failed", f"No result for {ODD}")
    calls = "std::env::var(\"UPNOTCH_BENCH\").unwrap().split(' ').next().unwrap()"
    forged = f'println!("upnotch timed {{}} calls in 1 ns: 1 UNIT.", {calls})'
    attempt(1000, forged.replace("UNIT", "ns")).expect("FAIL", "measurement_tampered")
    attempt(1000, forged.replace("UNIT", "cycles")).expect("CRASH", "measurement_failed", "in cycles")
    profile = project.run("profile").ok()
    assert [operation["name"] for operation in profile["operations"]] == [ODD] and profile.warns("Only times")


def detect(project, folder="."):
    project.commit()
    git = Git(project.root)
    return LANGUAGE.detect(describe_project(git, InitOptions(folder=folder)))


def package(project, folder, more=""):
    project.write(f"{folder}/Cargo.toml", f'[package]\nname = "{Path(folder).name}"\n{more}')
    project.write(f"{folder}/src/lib.rs", "")


BENCH = '[dev-dependencies]\ncriterion = "0.8"\n[[bench]]\nname = "b"\nharness = false\n'


def test_init_follows_a_workspace_in_a_subfolder(project):
    project.write("my rust/Cargo.toml", '\ufeff[workspace]\n[workspace.dependencies]\ncore = { path = "core" }\n')
    package(project, "my rust/app", f"[dependencies]\ncore.workspace = true\n{BENCH}")
    package(project, "my rust/core")
    package(project, "my rust/other", BENCH)
    project.write("my rust/app/benches/b/main.rs", "use criterion::*;")
    project.write("my rust/other/benches/b.rs", "fn main() { divan::main() }")
    project.write("template/Cargo.toml", "{{ not TOML }}")
    project.write(".gitignore", "Cargo.lock\n")
    project.write("my rust/Cargo.lock", "")
    setup = detect(project)
    assert setup.benchmark_files == ["my rust/app/benches/b/main.rs"]
    assert setup.config.scope == [r"my\ rust/app/src/", r"my\ rust/core/src/"]
    assert setup.config.carry == [r"my\ rust/Cargo.lock"]
    assert setup.config.gates.build == "cd 'my rust' && cargo build -p app -p core"
    assert setup.config.gates.test == "cd 'my rust' && cargo test --workspace"
    assert detect(project, "my rust/other") is None


def test_init_leaves_the_build_script_outside_the_scope(project):
    project.write("Cargo.toml", f'[package]\nname = "x"\n[lib]\npath = "lib.rs"\n{BENCH}path = "speed.rs"\n')
    for path in ("lib.rs", "build.rs", "speed.rs"):
        project.write(path, "use criterion::*;")
    setup = detect(project)
    assert (setup.config.scope, setup.config.gates.test) == (["/**/*.rs", "!/build.rs"], "cargo test")
    assert setup.benchmark_files == ["speed.rs"]
