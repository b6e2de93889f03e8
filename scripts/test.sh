#!/usr/bin/env bash
# Runs the checks and tests that every change needs. It needs cargo and Python 3.10 or later, and
# installs the rest into .venv. It needs no GPU.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

# Runs two functions at once, since each leaves a core idle at times. The first one's output comes
# last. Unlike the commands of a pipeline, those started with `&` would ignore Ctrl-C.
side_by_side() {
    local output status
    output=$(mktemp)
    set +e
    (set -e && "$1") >"$output" 2>&1 | (set -e && "$2")
    status=("${PIPESTATUS[@]}")
    set -e
    cat "$output"
    rm "$output"
    ((status[0] == 0)) || fail "$1 failed"
    ((status[1] == 0)) || fail "$2 failed"
}

packages_with_features() {
    cargo tree --locked --all-features --prefix none --no-dedupe --format '{p} [{f}]' "$@" | sort -u
}

# One feature that differs would have the library compiled once more, for the wheel alone.
check_that_the_wheel_shares_the_build() {
    local in_wheel in_workspace different
    in_wheel=$(packages_with_features --package rifflebox-python --edges no-dev,no-proc-macro)
    in_workspace=$(packages_with_features --workspace)
    different=$(comm -23 <(echo "$in_wheel") <(echo "$in_workspace"))
    [[ -z $different ]] || fail "the workspace gives these more features than the wheel does." \
        "Add those to workspace-features in crates/rifflebox-python/Cargo.toml:"$'\n'"$different"
}

build_rust() {
    step cargo test --workspace --all-features --no-run
}

lint_and_install() {
    # Cargo lets only one build at a time into a folder.
    export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-target}/lint
    step cargo clippy --workspace --all-targets --all-features -- -D warnings
    # The build of the unit tests takes longest. The rest can wait for the core that it leaves idle.
    renice -n 19 -p $BASHPID >/dev/null
    RUSTDOCFLAGS="-D warnings" step cargo doc --workspace --all-features --no-deps
    install_group dev
    step find crates examples python \
        \( -name '*.c' -o -name '*.cpp' -o -name '*.cu' -o -name '*.cuh' \) \
        -exec clang-format --dry-run -Werror {} +
    step ruff check .
    step ruff format --check .
    step mypy python/rifflebox
    # Else each of pytest's processes would compile these.
    step python -c 'import onnxscript, pandas, torch._inductor.compile_fx, torchvision'
}

test_python_and_the_package() {
    build_test_wheel target/wheels
    step scripts/test-packages.sh "$wheel"
    install_wheel "$wheel"
    install_ultralytics
    pytest_on_every_core
}

test_rust_and_c() {
    step cargo test --workspace --all-features
    step scripts/test-c.sh
}

require_cargo
step cargo fmt --all --check
check_that_the_wheel_shares_the_build
enter_venv
side_by_side build_rust lint_and_install
require_nvrtc_if_published
side_by_side test_python_and_the_package test_rust_and_c

printf '\nAll checks and tests passed, in %d s.\n' "$SECONDS"
