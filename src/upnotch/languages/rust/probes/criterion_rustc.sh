#!/bin/sh
# This stands between cargo and rustc when benchmarks are built. It puts criterion_hook.rs into criterion, and aligns
# all functions. Unlike RUSTFLAGS, it adds to the project's own flags.
rustc=$1
shift

crate=
out_dir=
is_aligned=
previous=
for word; do
    case $previous in
    --crate-name) crate=$word ;;
    --out-dir) out_dir=$word ;;
    esac
    case $word in
    *align-all-functions*) is_aligned=1 ;;
    esac
    previous=$word
done

# With no folder for its output, cargo is only asking rustc a question.
[ -n "$out_dir" ] || exec "$rustc" "$@"

# The hook takes the place of this statement, with which criterion begins to sample a benchmark.
anchor='criterion.report.benchmark_start(id, report_context);'
anchor_file=src/analysis/mod.rs

# Copy the sources of the criterion in $package into a new folder, $copy, and put the hook in.
copy_with_hook() {
    # The copies keep the originals' times, since new files would make cargo build it again.
    copy=$(mktemp -d "$out_dir/criterion.XXXXXX") && cp -RLp "$package/src" "$copy" && chmod -R u+w "$copy" || exit
    # The hook loses its comments and line breaks, and is escaped for sed.
    hook=$(grep -v '^ *//' "${0%/*}/criterion_hook.rs" | tr -d '\n' | sed 's/[\\&|]/\\&/g')
    sed "s|$anchor|$hook|" "$package/$anchor_file" > "$copy/$anchor_file" || exit
    touch -r "$package/src/lib.rs" "$copy/$anchor_file"
}

# Each argument moves from the front of the list to its end, and on the way criterion's root file becomes the copy's.
for word; do
    shift
    case $crate:$word in
    *criterion*:*src/lib.rs)
        package=${word%src/lib.rs}.
        if grep -qsF "$anchor" "$package/$anchor_file"; then
            copy_with_hook
            word=$copy/src/lib.rs
        fi
        ;;
    esac
    set -- "$@" "$word"
done

# Where every function starts a cache line, of 2^6 bytes, an edit to one does not shift the speed of the others.
[ -n "$is_aligned" ] || set -- "$@" -Cllvm-args=-align-all-functions=6
exec "$rustc" "$@"
