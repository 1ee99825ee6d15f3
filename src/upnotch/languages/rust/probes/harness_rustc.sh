#!/bin/sh
# This stands between cargo and rustc when the oracle's harness is built. Unlike RUSTFLAGS, it adds to the project's own
# flags, and can tell the project's crates from their dependencies.
case " $* " in
*" --out-dir "*) ;;
# With no folder for its output, cargo is only asking rustc a question.
*) exec "$@" ;;
esac

if [ -z "$UPNOTCH_TRACED" ]; then
    # Where every function starts a cache line, of 2^6 bytes, an edit to one does not shift the speed of the others.
    case "$*" in
    *align-all-functions*) exec "$@" ;;
    *) exec "$@" -Cllvm-args=-align-all-functions=6 ;;
    esac
fi

# UPNOTCH_TRACED is the checkout. The crates in it count the blocks that they enter. So does the harness, since their
# generic and inlined functions are compiled there.
case "$CARGO_PKG_NAME $CARGO_MANIFEST_DIR/" in
"upnotch-harness "* | *" $UPNOTCH_TRACED"/*) set -- "$@" -Cinstrument-coverage ;;
*) exec "$@" ;;
esac

# A candidate has to be right as it is released, so work inside a `debug_assert!` must not run. The checks of the
# standard library's unsafe functions stay on, where the compiler is new enough to have an option for them alone.
if [ -n "$UPNOTCH_CANDIDATE" ]; then
    set -- "$@" -Cdebug-assertions=off -Coverflow-checks=on
    export RUSTC_BOOTSTRAP=1
    if "$1" -Z help | grep -q ub-checks; then
        set -- "$@" -Zub-checks=yes
    fi
fi
exec "$@"
