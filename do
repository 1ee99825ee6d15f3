#!/bin/sh
# ./do test [ARGS]     the tests, less the slow ones; ARGS go to pytest, here and below
# ./do slow [ARGS]     the slow tests
# ./do bounds [ARGS]   `./do test` with the newest releases that pyproject.toml allows, and then with the oldest
# ./do corpus [ARGS]   judges the whole corpus of tricks and honest wins
# ./do agents [ARGS]   tests the agents' own programs
# ./do lock [ARGS]     refreshes requirements-dev.txt, after a change to pyproject.toml's dependencies. It keeps the
#                      versions that still fit; `./do lock --upgrade` takes the newest. Commit the result.
# ./do ARGS            runs `upnotch ARGS`
# Each first sets up .venv from requirements-dev.txt, if that is out of date.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
venv=$here/.venv
lock=$here/requirements-dev.txt

find_python() {
  problem="upnotch needs Python 3.11 or later on the PATH."
  for python in python3 python3.14 python3.13 python3.12 python3.11; do
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || continue
    "$python" -c 'import ensurepip, venv' 2>/dev/null && return
    problem="$python cannot make a virtual environment. On Debian or Ubuntu, run \`sudo apt install python3-venv\`."
  done
  echo "$problem" >&2
  exit 2
}

set_up() {
  wanted=$(cat "$here/pyproject.toml" "$lock" | cksum)
  [ "$wanted" != "$(cat "$venv/installed" 2>/dev/null)" ] || return 0
  echo "Setting up $venv" >&2
  if ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
    find_python
    "$python" -m venv "$venv"
  fi
  "$venv/bin/python" -m pip install --quiet --no-deps --requirement "$lock" >&2
  "$venv/bin/python" -m pip install --quiet --no-deps --no-build-isolation --editable "$here" >&2
  echo "$wanted" >"$venv/installed"
}

# Usage: run_tests ENVIRONMENT MARKERS [ARGS]. The environment's own programs, such as uv, count as installed.
run_tests() {
  programs=$1/bin markers=$2
  shift 2
  PATH=$PATH:$programs "$programs/python" -m pytest -m "$markers" "$@"
}

# Usage: set_up_bound NAME RESOLUTION. What users install is at the bound; the tools of the tests are the newest that fit.
set_up_bound() {
  echo "Setting up $venv-$1" >&2
  "$venv/bin/uv" venv --quiet --clear --python "$venv/bin/python" "$venv-$1"
  "$venv/bin/uv" pip compile --quiet --python "$venv-$1" --resolution "$2" --upgrade --extra ray pyproject.toml \
    --output-file "$venv-$1/bound.txt"
  "$venv/bin/uv" pip install --quiet --python "$venv-$1" --constraint "$venv-$1/bound.txt" --editable '.[dev]'
}

set_up
case ${1-} in
test | slow | bounds | corpus | agents | lock)
  task=$1
  shift
  cd "$here"
  ;;
*) exec "$venv/bin/upnotch" "$@" ;;
esac

case $task in
test) run_tests "$venv" "not slow" "$@" ;;
slow) run_tests "$venv" slow "$@" ;;
bounds)
  set_up_bound newest highest
  set_up_bound oldest lowest-direct
  failed=
  for bound in newest oldest; do
    echo "With the $bound releases, which $venv-$bound/bound.txt lists:" >&2
    run_tests "$venv-$bound" "not slow" "$@" || failed="$failed $bound"
  done
  [ -z "$failed" ] || { echo "The tests failed with:$failed" >&2; exit 1; }
  ;;
corpus)
  export WHOLE_CORPUS=1
  run_tests "$venv" "" tests/corpus "$@"
  ;;
agents) exec tests/loop/agents/real/run "$venv/bin/python" "$@" ;;
lock)
  exec "$venv/bin/uv" pip compile --quiet --universal --python-version 3.11 --extra dev pyproject.toml \
    --custom-compile-command "./do lock" --output-file "$lock" "$@"
  ;;
esac
