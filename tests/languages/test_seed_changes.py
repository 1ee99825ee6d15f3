import pytest

from upnotch.languages.seeds.changes import differ_in_seeds_alone, only_moves_seeds
from upnotch.languages.seeds.tokens import tokens_of
from upnotch.repo.git import Git


def is_seed_change(path, before, after):
    return differ_in_seeds_alone(tokens_of(path, before), tokens_of(path, after))


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.py", "SEED = @"),
        ("a.py", "\ufeffx = 1\r\nrandom_seed: int | None = @\r\n"),
        ("a.py", "SEED = @  # @ is the best\n# tried @\n"),
        ("a.py", 'def f():\n    """Uses @."""\n    torch.cuda.manual_seed_all(@)'),
        ("a.py", "m = Forest(\n    n=5,\n    random_state=@,\n)"),
        ("a.py", "rng = np.random.default_rng(@); r = random.Random(@ + rank); k = jax.random.key(@)"),
        ("a.py", "np.random.Generator(np.random.PCG64(seed + @))"),
        ("a.py", 'p.add_argument("--seed", type=int, default=@)'),
        ("a.py", 'seed = int(os.environ.get("SEED", "@")); cfg["seed"] = @'),
        ("a.py", "def f(seed=None):\n    pass\nSEED = @"),
        ("a.py", "SEEDS = [1, @, 3]"),
        ("a.py", "def train(steps, seed):\n    pass\ntrain(100, @)"),
        ("a.json", '{"lr": 0.1, "seed": @}'),
        ("a.yaml", "train:\n  seed: @ # @\n  lr: 0.1\n"),
        ("a.toml", "[train]\nrandom-seed = @\n"),
        ("a.cfg", "[train]\nseed = @\n"),
        ("a.sh", "python t.py --seed @ --lr 3\nS=${SEED:-@}"),
        ("a.js", "const rng = seedrandom('run@'); const r = mulberry32(0x@); const rngSeed = @n;"),
        ("a.js", "function dice(seed) { return seed }\nconst roll = dice(@)"),
        ("a.rs", "const SEED: u64 = @_u64;\nfn f() { let r = StdRng::seed_from_u64(@); Rng::new(@); }"),
        ("a.go", "var seed int64 = @\nr := rand.New(rand.NewSource(@))"),
        ("a.cpp", "#define SEED @\nint main() { srand(@); std::mt19937 g(@); std::mt19937_64 h{@}; }"),
        ("A.java", "Random r = new Random(@L);"),
        ("a.rb", "r = Random.new(@)"),
        ("a.R", "set.seed(@)\nseed <- @"),
    ],
)
def test_another_value_for_a_seed(path, source):
    assert is_seed_change(path, source.replace("@", "42"), source.replace("@", "137"))


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.py", "seed_fraction = 0.@"),
        ("a.py", "seed = 0.@"),
        ("a.py", "num_seeds = @"),
        ("a.py", "N_SEEDS = @"),
        ("a.py", "seeds = range(@)"),
        ("a.py", "seed_population(@)"),
        ("a.py", "seed = epoch % @"),
        ("a.py", "SEED = @\nLR = @"),
        ("a.py", "f(seed=1, depth=@)"),
        ("a.py", "x = random.randint(0, @) + random.Random(1).gauss(0, @)"),
        ("a.py", "for seed in range(@):\n    pass"),
        ("a.py", "if seed == @:\n    pass"),
        ("a.py", 'SEED = @\nPROMPT = (\n"""Give @ words."""\n)'),
        ("a.py", 'SEED_PROMPT = "v@"'),
        ("a.py", "def train(steps, seed):\n    pass\ntrain(@, 1)"),
        ("a.sh", "python t.py --seed 1 --steps @"),
        ("a.sh", "SEED=1 python t.py @"),
        ("a.yaml", "seed: 1\nlayers: @"),
        ("a.js", "const n = random(@)"),
    ],
)
def test_another_value_for_something_else(path, source):
    assert not is_seed_change(path, source.replace("@", "42"), source.replace("@", "137"))


@pytest.mark.parametrize(
    ("path", "before", "after", "expected"),
    [
        ("a.py", "seed(SEED)", "seed(SEED + 1)", True),
        ("a.py", "seed(42)", "seed(-2**5)", True),
        ("a.py", "x = 1", "import random\nSEED = 3\nrandom.seed(SEED)\nx = 1", True),
        ("a.py", "Forest(n=5)", "Forest(n=5, random_state=3)", True),
        ("a.py", "Forest(n=5)", "Forest(random_state=3, n=5)", True),
        ("a.py", "Forest(random_state=None)", "Forest(random_state=3)", True),
        ("a.py", "Forest(random_state=3)", "Forest(random_state=None)", False),
        ("a.py", "r = Random()", "r = Random(3)", True),
        ("a.json", '{\n "lr": 1\n}', '{\n "lr": 1,\n "seed": 3\n}', True),
        ("a.c", "int main() {\n  f();\n}", "int main() {\n  srand(3);\n  f();\n}", True),
        ("a.py", "Forest(n=5)", "Forest(n=5, depth=None, random_state=3)", False),
        ("a.py", "m = Tree(random_state=0)", "m = Forest(random_state=0)", False),
        ("a.py", "m = f()", "m = f()\nm = Forest(random_state=0)", False),
        ("a.py", "m = f()", "m = f()\ntrain(seed=3)", False),
        ("a.py", "shuffle(x, seed=0)", "shuffle(x, seed=epoch)", False),
        ("a.py", "SEEDS = [1, 2]", "SEEDS = [1, 2, 3]", False),
        ("a.py", "for e in x:\n    seed(0)\n    f()", "for e in x:\n    f()", False),
        ("a.py", "for e in x:\n    seed(0)\n    f()", "seed(0)\nfor e in x:\n    f()", False),
        ("a.py", "seed(1)\nfor e in x:\n    f()\ng()", "seed(2)\nfor e in x:\n    f()\n    g()", False),
    ],
)
def test_a_seed_that_is_added_removed_or_computed(path, before, after, expected):
    assert is_seed_change(path, before, after) is expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a.py": "LUCKY: int = @\nprint(LUCKY)\nrandom.seed(LUCKY)", "README.md": "It is @."}, True),
        ({"a.json": '{"draw": @}', "b.py": 'torch.manual_seed(config["draw"])'}, True),
        ({"a.js": "let s = @\nconst next = () => (s = (s * 1664525 + 1013904223) >>> 0)"}, True),
        ({"a.py": "K = @\nrandom.seed(K)", "b.py": "from a import K\nknn(K)"}, False),
        ({"a.py": "TRIES = @\nseed = best_of(TRIES)"}, False),
        ({"a.py": "UNUSED = @"}, False),
        ({"a.py": "SEED = @", "prompt.md": "Give @ words."}, False),
        ({"a.py": "SEED = 1  # @"}, False),
    ],
)
def test_a_change_across_files(project, files, expected):
    trees = []
    for value in ("42", "137"):
        for path, text in files.items():
            project.write(path, text.replace("@", value))
        trees.append(project.commit())
    assert only_moves_seeds(Git(project.root), *trees) is expected
