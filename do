#!/bin/sh
# `./do test` runs the tests, `./do corpus` judges the whole corpus of tricks and honest wins, and `./do agents` tests
# the agents' own programs; `./do ARGS` runs `upnotch ARGS`.
# Each first sets up .venv, if that is out of date.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
venv=$here/.venv

if ! cmp -s "$here/pyproject.toml" "$venv/installed.toml"; then
  for python in python3 python3.14 python3.13 python3.12 python3.11 ""; do
    [ -n "$python" ] || { echo "upnotch needs Python 3.11 or later on the PATH." >&2; exit 2; }
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
  done
  echo "Setting up $venv" >&2
  "$python" -m venv "$venv"
  "$venv/bin/python" -m pip install --quiet --editable "${here}[dev]" >&2
  cp "$here/pyproject.toml" "$venv/installed.toml"
fi

if [ "${1-}" = test ]; then
  shift
  cd "$here"
  exec "$venv/bin/python" -m pytest "$@"
fi
if [ "${1-}" = corpus ]; then
  shift
  cd "$here"
  WHOLE_CORPUS=1 exec "$venv/bin/python" -m pytest tests/corpus "$@"
fi
if [ "${1-}" = agents ]; then
  shift
  cd "$here"
  exec tests/loop/agents/real/run "$venv/bin/python" "$@"
fi
exec "$venv/bin/upnotch" "$@"
