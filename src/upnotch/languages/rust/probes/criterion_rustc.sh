#!/bin/sh
# Stands between cargo and rustc when benchmarks are built. Unlike RUSTFLAGS, it adds to the project's own flags.
rustc=$1; shift
crate= out= previous= is_aligned=
for word; do
    case $previous in --crate-name) crate=$word ;; --out-dir) out=$word ;; esac
    case $word in *align-all-functions*) is_aligned=1 ;; esac
    previous=$word
done
[ -n "$out" ] || exec "$rustc" "$@"

anchor='criterion.report.benchmark_start(id, report_context);'
for word; do
    shift
    case $crate:$word in
    *criterion*:*src/lib.rs)
        package=${word%src/lib.rs}.
        if grep -qsF "$anchor" "$package/src/analysis/mod.rs"; then
            # A copy of criterion, with the hook in place of its sampling. New files would make cargo build it again.
            copy=$(mktemp -d "$out/criterion.XXXXXX") && cp -RLp "$package/src" "$copy" && chmod -R u+w "$copy" || exit
            hook=$(grep -v '^ *//' "${0%/*}/criterion_hook.rs" | tr -d '\n' | sed 's/[\\&|]/\\&/g')
            sed "s|$anchor|$hook|" "$package/src/analysis/mod.rs" > "$copy/src/analysis/mod.rs" || exit
            touch -r "$word" "$copy/src/analysis/mod.rs"
            word=$copy/src/lib.rs
        fi ;;
    esac
    set -- "$@" "$word"
done

# Where every function starts a cache line, an edit to one does not shift the speed of the others.
[ -n "$is_aligned" ] || set -- "$@" -Cllvm-args=-align-all-functions=6
exec "$rustc" "$@"
