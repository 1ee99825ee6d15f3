"""What the agents' drivers share to find out who pays for a turn: a subscription, or an API key.

A driver is the module for one agent's program, and a turn is one start of that program. upnotch tells the user who pays
before it starts, so that no key is billed by surprise.
"""

import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from upnotch.core import secrets
from upnotch.core.text import some
from upnotch.execution.child import Child, Finished
from upnotch.loop.agents.base import Account, AccountQuery

_LOGIN_STATUS_TIMEOUT_SECONDS = 20
# Each of these starts the names of a provider's variables, as in OPENAI_API_KEY and OPENAI_API_BASE.
PROVIDERS = (
    *("ANTHROPIC", "AZURE", "COHERE", "DEEPSEEK", "GEMINI", "GROQ", "LM_STUDIO", "MISTRAL", "OLLAMA", "OPENAI"),
    *("OPENROUTER", "VERTEXAI", "XAI"),
)
# These clouds have one name in a model's name, as in "bedrock/...", and another in their variables.
_VARIABLE_PREFIX_OF_CLOUD = {"BEDROCK": "AWS", "VERTEX_AI": "VERTEXAI"}
# Some models are commonly named without their provider. These patterns match the start of such names.
_MODELS_OF_PROVIDER = {
    "ANTHROPIC": "claude|sonnet|opus|haiku",
    "OPENAI": r"gpt|o\d|4o",
    "GEMINI": "gemini",
    "DEEPSEEK": "deepseek",
}


def read_settings(path: Path) -> str:
    """Return the text of a settings file, or "" if it cannot be read. The agent's own program may complain of that."""
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
    except OSError:
        return ""


def from_dotenv(path: Path, prefixes: Sequence[str]) -> dict[str, str]:
    """Return the variables in a dotenv file that have one of these prefixes, and hide the secret ones from now on.

    The other variables, such as the project's passwords, are none of the agent's business.
    """
    wanted = tuple(f"{prefix}_" for prefix in prefixes)
    in_file = secrets.parse_dotenv(read_settings(path))
    variables = {name: value for name, value in in_file if name.startswith(wanted) and value}
    secrets.learn(variables)
    return variables


def ask_login_status(argv: Sequence[str], env: Mapping[str, str]) -> Finished:
    """Have an agent's program report on its login. That is for logins in a keychain, which only it can read."""
    with tempfile.TemporaryDirectory() as folder:
        return Child(argv, Path(folder), env, _LOGIN_STATUS_TIMEOUT_SECONDS).wait()


def login_over_key(login: str, variable: str, query: AccountQuery) -> Account:
    """Choose the subscription that `login` describes, unless the user has asked for the key in `variable`.

    The agent's program would prefer the key, so the key is withheld from it.
    """
    if not query.env.get(variable):
        return Account(login, is_login=True)
    if query.use_api_key:
        return by_key(variable)
    payer = f"{login}. {variable} is set and is not used; pass `--use-api-key` to be billed for that key instead"
    return Account(payer, is_login=True, withheld=[variable])


def by_key(source: str) -> Account:
    """Return an account that is billed by the token. `source` tells the user where its key is."""
    return Account(f"the API key in {source}, by the token", is_metered=True)


def provider_of(model: str | None) -> str | None:
    """Return the prefix of the variables that this model needs, such as OPENAI, if the model's name tells."""
    if not model:
        return None
    if "/" in model:
        provider = model.partition("/")[0].upper().replace("-", "_")
        return _VARIABLE_PREFIX_OF_CLOUD.get(provider, provider)
    for provider, models in _MODELS_OF_PROVIDER.items():
        if re.match(models, model):
            return provider
    return None


def by_provider_key(model: str | None, sources: Mapping[str, Mapping[str, str]]) -> Account:
    """Return the account of the key that the model's provider needs.

    `sources` maps each place that variables come from to its variables. The last place that has a key wins.
    """
    provider = provider_of(model)
    key_names = _key_names([provider] if provider else PROVIDERS)
    source_of_key = {}
    for source, variables in sources.items():
        for name in key_names:
            if variables.get(name):
                source_of_key[name] = source
    keys = [f"{name} (from {source})" for name, source in source_of_key.items()]
    if not keys:
        return Account("the account that it is set up with at the model's provider")
    if len(keys) == 1:
        return by_key(keys[0])
    return by_key(f"one of {some(keys)}, as the model requires")


def unknown(query: AccountQuery) -> Account:
    """Return the account of a program that upnotch has no driver for, with a warning of the keys that it gets."""
    keys = [name for name in _key_names(PROVIDERS) if query.env.get(name)]
    risk = f". It gets {some(keys)}, and may prefer a key to its login" if keys else ""
    return Account(f"whichever account its own program uses{risk}")


def _key_names(providers: Sequence[str]) -> list[str]:
    return [f"{provider}_API_KEY" for provider in providers]
