#!/usr/bin/env bash
# Checks and tests the library and the command line for aarch64 Linux, under qemu. Arguments go to
# `cargo test`. docs/setup.md says how to get the tools.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

target=aarch64-unknown-linux-gnu
linker=${CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER:-aarch64-linux-gnu-gcc}
export QEMU_LD_PREFIX=${QEMU_LD_PREFIX:-/usr/aarch64-linux-gnu}

require_cargo
[[ -d $(rustc --print target-libdir --target $target) ]] ||
    fail "$(command -v rustc) has no library for aarch64: run \`rustup target add $target\`"
command -v "$linker" >/dev/null || fail "$linker was not found: install gcc-aarch64-linux-gnu"
command -v qemu-aarch64 >/dev/null || fail "qemu-aarch64 was not found: install qemu-user"
[[ -e $QEMU_LD_PREFIX/lib/ld-linux-aarch64.so.1 ]] ||
    fail "$QEMU_LD_PREFIX has no C library: install libc6-dev-arm64-cross, or set QEMU_LD_PREFIX"

export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=$linker
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER=qemu-aarch64
# Some tests start programs themselves, which the kernel need not know how to run.
export RIFFLEBOX_RUNNER=qemu-aarch64
# Otherwise a forked qemu can wait for ever on a GLib lock that another thread held (qemu bug 285).
export G_SLICE=always-malloc
# An emulated program cannot load this machine's NVIDIA libraries.
unset RIFFLEBOX_NVRTC RIFFLEBOX_REQUIRE_NVRTC RIFFLEBOX_REQUIRE_GPU

step cargo clippy --target $target --all-targets --all-features -- -D warnings
step cargo test --target $target --all-features --no-fail-fast "$@"

printf '\nAll aarch64 checks and tests passed.\n'
