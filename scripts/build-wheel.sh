#!/usr/bin/env bash
# Builds a wheel for development into the folder named, or target/wheels. The build has debug
# assertions and no LTO, and is shared with `cargo test --workspace --all-features`.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

build_test_wheel "$(absolute "${1:-$PWD/target/wheels}")"
