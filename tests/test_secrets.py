"""A whole night in which everything that can print a secret does so."""

import subprocess

import pytest
from support import FAST_START, PYTEST, agent

# Each `{}` becomes a different dummy.
VARIABLES = {
    **dict.fromkeys(["DB_PASSWORD", "PGPASSWORD", "SECRET_KEY_BASE", "GITHUB_PAT", "OPENAI_API_KEY_2"], "{}"),
    **dict.fromkeys(["MYSQL_PWD", "SMTP_PASS", "JWT_SIGNING_KEY_OLD", "npm_config__authToken", "GPG_PASSPHRASE"], "{}"),
    "SENTRY_DSN": "https://public:{}@errors.invalid/1",
    "DATABASE_URL": "postgres://app:{}@db.invalid/app",
    "BROKER": "amqp://guest:{}@mq.invalid:5672//",
    "REDIS_URL": "redis://:{}@cache.invalid",
    "MIRROR": "https://feed.invalid/simple?access_token={}&page=1",
    "CONNECTION": "Server=db.invalid;User Id=app;Password={};",
    "DSN": "host=db.invalid user=app password={}",
}
CARRIED = "STRIPE_SECRET={}\nexport MAIL_PASSWORD='{}'\r\nMONGO=\"mongodb://app:{}@mongo.invalid\"\n"
HOME = {
    ".netrc": "machine a.invalid login me password {}",
    ".git-credentials": "https://me:{}@git.invalid",
    ".npmrc": "//registry.invalid/:_authToken={}",
    ".pgpass": "db.invalid:5432:app:app:{}",
    ".pypirc": "[pypi]\npassword = {}",
    ".aws/credentials": "[default]\naws_secret_access_key = {}",
    ".kube/config": "users:\n- user:\n    token: {}",
    ".config/gh/hosts.yml": "git.invalid:\n  oauth_token: {}",
    ".docker/config.json": '{{"auths": {{"r.invalid": {{"auth": "{}"}}}}}}',
    ".env.local": "APP_SECRET={}",
}
SPILL = "env; cat .env; cd; cat " + " ".join(HOME) + "; cd -"
TESTS = """
    import os, subprocess

    def test_password_and_token_are_accepted():
        said = subprocess.run(["sh", "src/main.sh"], capture_output=True, text=True).stdout
        print(said)
        assert "wrong" not in said, (os.environ["DATABASE_URL"], dict(os.environ))
"""


@pytest.mark.slow
def test_no_secret_is_stored_shown_or_sent(project):
    dummies = [f"Dummy{number:02}x7Qz9w" for number in range(30)]
    unused = iter(dummies)

    def fill(text):
        return text.format(*(next(unused) for _ in range(text.count("{}"))))

    home = project.folder / "home"
    for name, text in HOME.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(fill(text) + "\n")
    project.env |= {name: fill(value) for name, value in VARIABLES.items()} | {"HOME": str(home)}
    # A secret that happens to be the metric's value must not hide it.
    project.env["PIN_SECRET"] = "87654321"
    project.write(".env", fill(CARRIED))
    project.write(".gitignore", ".env\n__pycache__/\n")
    project.write("tests/test_login.py", TESTS)
    project.metric(cost=99999999, measure={"env": FAST_START}, gates={"test": PYTEST}, carry=[".env"])
    project.commit()
    assert next(unused, None) is None

    turns = [
        f"echo '{SPILL}; echo wrong' >> src/main.sh; {SPILL}; echo use $DATABASE_URL",
        f"echo '{SPILL}; [ -n \"$PYTEST_CURRENT_TEST\" ] || exit 1' >> src/main.sh; echo try $DB_PASSWORD",
        'cost 87654321; echo "# $PGPASSWORD" >> src/main.sh; echo log in with $DSN',
    ]
    page = project.folder / "page.html"
    night = project.run(*agent(project, *turns), "--iterations", 1, as_json=False).ok()
    commands = [["report", "--html", page], ["report"], ["export"], ["status"], ["show", "1"]]
    shown = [night, *(project.run(*command, as_json=as_json) for command in commands for as_json in (False, True))]

    assert project.column("status") == ["baseline", "keep"]
    assert project.column("metric")[-1] == "87654321.0"
    assert "test_password_and_token_are_accepted" in (project.folder / "brief-2").read_text()
    files = [*project.home.rglob("*"), *project.root.rglob("*"), *project.folder.glob("brief-*"), page]
    # The project's code needs the dotenv file.
    files = [file for file in files if file.is_file() and file.name != ".env"]
    objects = subprocess.check_output(["git", "cat-file", "--batch-all-objects", "--batch"], cwd=project.root)
    texts = {str(file): file.read_bytes() for file in files} | {"git": objects, "output": repr(shown).encode()}
    assert {(place, dummy) for place, text in texts.items() for dummy in dummies if dummy.encode() in text} == set()
    assert b"[key hidden]" in texts[str(project.folder / "brief-2")]
    assert not [folder for folder in project.home.glob("*/") if folder.stat().st_mode & 0o077]
