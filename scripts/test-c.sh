#!/usr/bin/env bash
# Installs the C library, builds the examples in examples/c from the installed files, and runs them
# under sanitizers. It needs C and C++ compilers, pkg-config and CMake.

usage="usage: scripts/test-c.sh           with the library that \`cargo test --workspace --all-features\` built
       scripts/test-c.sh --slow    with an optimised one, and check that the header is current
       scripts/test-c.sh --header  only write the header anew"

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

write_header() {
    command -v cbindgen >/dev/null ||
        step cargo install --locked --debug --root target/tools cbindgen@0.29.4
    local crate=crates/rifflebox-ffi
    PATH=$PATH:target/tools/bin step cbindgen --quiet --config $crate/cbindgen.toml \
        --output "$1" $crate/src/c/mod.rs
}

header=crates/rifflebox-ffi/include/rifflebox.h
case "$#:${1:-}" in
0:) export RIFFLEBOX_LIBRARY=${CARGO_TARGET_DIR:-$PWD/target}/debug/examples/librifflebox.so ;;
1:--slow)
    write_header "$scratch/rifflebox.h"
    diff $header "$scratch/rifflebox.h" || fail "run scripts/test-c.sh --header"
    ;;
1:--header)
    write_header $header
    exit
    ;;
*)
    echo "$usage" >&2
    exit 2
    ;;
esac

# It is moved, to show that no file has the prefix in it.
step scripts/install-c.sh "$scratch/staged"
prefix=$scratch/installed
mv "$scratch/staged" "$prefix"
python3 scripts/packages/contents.py "$prefix/lib/librifflebox.so"

flags="-Wall -Wextra -Wpedantic -Werror -fsanitize=address,undefined -fno-sanitize-recover=all"
# shellcheck disable=SC2046,SC2086 # They are lists of words.
step "${CC:-cc}" -std=c99 $flags examples/c/nms.c -o "$scratch/nms" \
    $(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs rifflebox)
LD_LIBRARY_PATH=$prefix/lib "$scratch/nms" | diff examples/c/nms.txt -

step cmake --log-level=WARNING -S examples/c -B "$scratch/build" -DCMAKE_PREFIX_PATH="$prefix" \
    -DCMAKE_CXX_FLAGS="$flags"
step cmake --build "$scratch/build"
"$scratch/build/detect" | diff examples/c/detect.txt -

printf '\nThe C and C++ examples passed.\n'
