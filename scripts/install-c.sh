#!/usr/bin/env bash
# Builds the C library, and installs it under the prefix named with its headers and its files for
# pkg-config and CMake. RIFFLEBOX_LIBRARY names a library to install instead of building one.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

[[ $# == 1 && $1 != -* ]] || fail "usage: scripts/install-c.sh PREFIX"
[[ $(uname) == Linux ]] || fail "the C library is packaged for Linux only"
prefix=$(absolute "$1")
source=crates/rifflebox-ffi
version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
series=${version%.*}

if [[ -n ${RIFFLEBOX_LIBRARY:-} ]]; then
    library=$(absolute "$RIFFLEBOX_LIBRARY")
else
    require_cargo
    step cargo build --locked --release --package rifflebox-ffi --example rifflebox
    library=${CARGO_TARGET_DIR:-target}/release/examples/librifflebox.so
fi

install -D "$library" "$prefix/lib/librifflebox.so.$version"
ln -sf "librifflebox.so.$version" "$prefix/lib/librifflebox.so.$series"
ln -sf "librifflebox.so.$series" "$prefix/lib/librifflebox.so"
install -D -m 644 -t "$prefix/include" "$source"/include/*.h
install -D -m 644 -t "$prefix/share/doc/rifflebox" LICENSE-*
for file in pkgconfig/rifflebox.pc cmake/rifflebox/rifflebox-config{,-version}.cmake; do
    sed "s/@VERSION@/$version/; s/@SERIES@/$series/" "$source/package/${file##*/}" |
        install -D -m 644 /dev/stdin "$prefix/lib/$file"
done
echo "Installed rifflebox $version in $prefix."
