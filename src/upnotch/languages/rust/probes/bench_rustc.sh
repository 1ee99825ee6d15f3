#!/bin/sh
# This stands between cargo and rustc when benchmarks are built. It puts a hook from this folder into the harness, and
# aligns all functions. Unlike RUSTFLAGS, it adds to the project's own flags.
rustc=$1
shift
hooks=${0%/*}

crate=
out_dir=
target=
is_aligned=
is_libtest=
is_downloaded=
previous=
for word; do
    case $previous in
    --crate-name) crate=$word ;;
    --out-dir) out_dir=$word ;;
    --target) target=$word ;;
    --cap-lints) is_downloaded=1 ;;
    esac
    case $word in
    *align-all-functions*) is_aligned=1 ;;
    --test) is_libtest=1 ;;
    esac
    previous=$word
done

# With no folder for its output, cargo is only asking rustc a question.
[ -n "$out_dir" ] || exec "$rustc" "$@"

# A hook is made of parts. Each starts with a line `// In FILE, before: TEXT`, and goes in front of the lines of that
# file which have that text.
paste_parts='
    NR == FNR && /^\/\/ In [^ ]+, before: / {
        anchor = ($3 == file ",") ? substr($0, index($0, ": ") + 2) : ""
        next
    }
    NR == FNR { if (anchor != "") parts[anchor] = parts[anchor] $0 "\n"; next }
    { for (anchor in parts) if (index($0, anchor)) printf "%s", parts[anchor]; print }'

# Succeed if the package in $package has a place for every part of $hook.
hook_fits() {
    sed -n 's|^// In \([^ ]*\), before: |\1 |p' "$hook" | while read -r file anchor; do
        grep -qsF "$anchor" "$package/$file" || exit 1
    done
}

# Copy the package in $package into a new folder, $copy, and put the parts of $hook in.
copy_with_hook() {
    # The copies keep the originals' times, since new files would make cargo build it again.
    copy=$(mktemp -d "$out_dir/$crate.XXXXXX") || exit
    for entry in "$package"/src "$package"/*.rs "$package"/*.md; do
        [ ! -e "$entry" ] || cp -RLp "$entry" "$copy" || exit
    done
    chmod -R u+w "$copy" || exit
    for file in $(sed -n 's|^// In \([^ ]*\), before: .*|\1|p' "$hook"); do
        awk -v file="$file" "$paste_parts" "$hook" "$package/$file" > "$copy/$file" || exit
        touch -r "$package/$file" "$copy/$file"
    done
}

# CodSpeed's forks have the name of the original inside their own.
case $crate in
*criterion*) hook=$hooks/criterion_hook.rs root=src/lib.rs ;;
*divan*) hook=$hooks/divan_hook.rs root=src/lib.rs ;;
bencher) hook=$hooks/bencher_hook.rs root=lib.rs ;;
*) hook= ;;
esac

# Each argument moves from the front of the list to its end, and on the way the harness's root file becomes the copy's.
[ -z "$hook" ] || for word; do
    shift
    package=${word%"$root"}.
    if [ "$package" != "$word." ] && hook_fits; then
        copy_with_hook
        word=$copy/$root
    fi
    set -- "$@" "$word"
done

if [ -n "$is_libtest" ]; then
    library=$out_dir/libupnotch_libtest.rlib
    [ -e "$library" ] || RUSTC_BOOTSTRAP=1 "$rustc" --crate-name upnotch_libtest --crate-type rlib --edition 2021 -O \
        ${target:+--target "$target"} --cap-lints allow -o "$library" "$hooks/libtest_hook.rs" || exit
    set -- "$@" --extern "test=$library"
fi

# For `init`, the repository's own crates count the calls of their functions. No pass runs that would inline one.
if [ -n "$UPNOTCH_COUNT_CALLS" ] && [ -z "$is_downloaded" ]; then
    counter=$(mktemp -d "$out_dir/counter.XXXXXX")/counter.o
    "$rustc" --crate-type lib --emit obj --edition 2021 -O -Cpanic=abort ${target:+--target "$target"} \
        --cap-lints allow -o "$counter" "$hooks/call_counter.rs" || exit
    set -- "$@" -Cno-prepopulate-passes "-Cpasses=sancov-module name-anon-globals" "-Clink-arg=$counter" \
        "-Cllvm-args=-sanitizer-coverage-level=1 -sanitizer-coverage-trace-pc-guard -sanitizer-coverage-pc-table"
fi

# `#[bench]` needs an unstable feature. A stable compiler is unlocked for the package that has the benchmarks, and only
# for the features that it asked for before the change.
if [ -n "$CARGO_PRIMARY_PACKAGE" ] && [ -n "$UPNOTCH_UNSTABLE" ] && [ -z "$RUSTC_BOOTSTRAP" ]; then
    case $("$rustc" --version) in
    *-nightly* | *-dev*) ;;
    *)
        export RUSTC_BOOTSTRAP=1
        set -- "$@" "-Zallow-features=$UPNOTCH_UNSTABLE"
        ;;
    esac
fi

# The packages that only the harness depends on are never timed.
if [ -n "$is_downloaded" ] && grep -qsxF "$CARGO_PKG_NAME" "$hooks/harness-only"; then
    set -- "$@" -Copt-level=0
fi

# Where every function starts a cache line, of 2^6 bytes, an edit to one does not shift the speed of the others.
[ -n "$is_aligned" ] || set -- "$@" -Cllvm-args=-align-all-functions=6
exec "$rustc" "$@"
