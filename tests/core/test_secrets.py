"""What counts as a secret, and where it is hidden."""

import json

import pytest

from upnotch.core import secrets
from upnotch.core.secrets import known
from upnotch.core.secrets.finding import Secrets

SECRET = "Zq7-dummy-41xK"


@pytest.fixture(autouse=True)
def fresh(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name, empty in (("_secrets", Secrets()), ("_variables", set()), ("_files", set()), ("_repositories", set())):
        monkeypatch.setattr(known, name, empty)
    yield
    secrets.learn({})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, SECRET) for name in ("DB_PASSWORD", "PGPASSWORD", "SECRET_KEY_BASE", "GITHUB_PAT", "MYSQL_PWD")),
        *((name, SECRET) for name in ("OPENAI_API_KEY_2", "npm_config_authToken", "SMTP_PASS", "BASIC_AUTH")),
        ("DATABASE_URL", f"postgres://app:{SECRET}@db.invalid/app"),
        ("REDIS_URL", f"redis://:{SECRET}@localhost:6379/0"),
        ("ENDPOINT", f"https://api.invalid/v1?user=me&api_key={SECRET}&page=2"),
        ("DSN", f"host=db user=app password={SECRET} port=5432"),
        ("CONNECTION", f"Server=db;Password={SECRET};Pooling=true"),
        ("SETTINGS", json.dumps({"clientSecret": SECRET})),
        ("HEADERS", f"Authorization=Bearer {SECRET}"),
    ],
)
def test_a_secret_is_found_in_a_variable(name, value):
    secrets.learn({name: value})
    assert secrets.hide(f"got {SECRET}.") == "got [key hidden]."


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (".env", f'\ufeff# note\r\n\r\nexport db_password = "{SECRET}"  # mine\r\n'),
        (".env.local", f"TOKEN={SECRET} # mine\n"),
        ("api/.env", f"URL='amqp://me:{SECRET}@queue.invalid'\n"),
        (".netrc", f"machine x.invalid login me password {SECRET}\n"),
        (".git-credentials", f"https://me:{SECRET}@x.invalid\n"),
        (".npmrc", f"//x.invalid/:_authToken={SECRET}\n"),
        (".pgpass", f"*:*:*:me:{SECRET}\n"),
        (".kube/config", f"users:\n- user:\n    token: {SECRET}\n"),
        (".docker/config.json", json.dumps({"auths": {"x.invalid": {"auth": SECRET}}})),
        (".m2/settings.xml", f"<server><password>{SECRET}</password></server>"),
        (".cache/huggingface/token", SECRET),
    ],
)
def test_a_secret_is_found_in_a_file(tmp_path, path, text):
    (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / path).write_text(text, encoding="utf-8")
    secrets.learn_repository(str(tmp_path))
    assert secrets.hide(f"got {SECRET}.") == "got [key hidden]."


def test_it_is_hidden_however_it_is_escaped_or_cut_short():
    awkward = 'pä"ss\\w0rd/41@x'
    secrets.learn({"DB_PASSWORD": awkward, "OTHER_PASSWORD": SECRET})
    assert json.loads(secrets.hide(json.dumps({"said": f"<{awkward}>"}))) == {"said": "<[key hidden]>"}
    assert secrets.hide(repr(awkward)) == "'[key hidden]'"
    assert secrets.hide("p%C3%A4%22ss%5Cw0rd%2F41%40x") == "[key hidden]"
    assert secrets.hide(f"'app:{SECRET[:7]}...{SECRET[-6:]}@db'") == "'app:[key hidden]...[key hidden]@db'"
    assert secrets.hide(f"{SECRET[:9]}…") == "[key hidden]…"


def test_numbers_names_and_paths_are_not_hidden_by_mistake(tmp_path):
    secrets.learn(
        {
            "DB_PASSWORD": "12345678",
            "PGPASSWORD": "postgres",
            "ADMIN_PASSWORD": "sunshine",
            "DATABASE_URL": "postgres://app:abc@localhost/app",
            "METRIC_KEY": "latency_p95",
            "LOOKUP_KEY": "accuracy",
            "MAX_TOKENS": "100000000",
            "TOKENIZER": "gpt2-medium",
            "SECRET_FILE": "deploy-2.txt",
            "SSH_KEY": str(tmp_path / "key"),
            "SHORT_TOKEN": "a1b2",
        }
    )
    for innocent in (
        "METRIC latency_p95=12345678 accuracy: 100000000, score 0.12345678",
        "tests/sunshine/test_postgres.py::test_sunshine[sunshine] failed; use postgres COPY for abc",
        f"gpt2-medium deploy-2.txt {tmp_path}/key a1b2 test_parse[https://user:password@host]",
    ):
        assert secrets.hide(innocent) == innocent
    assert secrets.hide("login('sunshine')") == "login('[key hidden]')"
    assert secrets.hide("{'DB_PASSWORD': '12345678'}") == "{'DB_PASSWORD': '[key hidden]'}"
    assert secrets.hide("postgres://app:abc@localhost/app") == "postgres://app:[key hidden]@localhost/app"


def test_secret_files_are_told_from_their_templates():
    assert all(map(secrets.is_secret_file, [".env", "src/.ENV", ".env.local", "prod.env", "deploy/id_rsa"]))
    assert not any(
        map(secrets.is_secret_file, [".env.example", ".env.sample", "env.py", "id_rsa.pub", "src/vite.env.ts"])
    )
