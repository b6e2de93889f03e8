# shellcheck shell=bash
# What the test scripts share. Sourcing it moves to the root of the repository.

set -euo pipefail
caller=$PWD
cd "$(dirname "${BASH_SOURCE[0]}")/.."

fail() {
    echo "error: $*" >&2
    exit 1
}

# Announces a command, with the seconds since the script began, and runs it.
step() {
    printf '\n==> [%d s] %s\n' "$SECONDS" "$*"
    "$@"
}

# Prints the path $1, which is relative to where the script was called, in full.
absolute() {
    if [[ $1 == /* ]]; then echo "$1"; else echo "$caller/$1"; fi
}

require_cargo() {
    command -v cargo >/dev/null || fail "cargo was not found: install Rust 1.94 or later"
}

# Makes the environment $1, or .venv, if need be, and puts its programs first.
enter_venv() {
    local folder=${1:-$PWD/.venv}
    if ! "$folder/bin/python" -m pip --version >/dev/null 2>&1; then
        python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' ||
            fail "python3 must be Python 3.10 or later"
        step python3 -m venv --clear "$folder"
    fi
    export VIRTUAL_ENV=$folder PATH=$folder/bin:$PATH
    # uv compiles nothing, so each new interpreter would otherwise compile PyTorch again.
    unset PYTHONDONTWRITEBYTECODE
    [[ -x $folder/bin/uv ]] || step python3 -m pip install --quiet 'uv>=0.7'
}

install_packages() {
    step uv pip install --quiet "$@"
}

# Installs the dependency group $1 of pyproject.toml.
install_group() {
    install_packages --group "$1"
}

# After the group `dev`. The tests that compare with it may then not skip.
install_ultralytics() {
    install_packages --no-deps --group ultralytics
    export RIFFLEBOX_REQUIRE_ULTRALYTICS=1
}

install_wheel() {
    # Its version stays the same from one build to the next.
    install_packages --reinstall --no-deps "$1"
}

# With a process for each core, PyTorch's threads would spin on cores that others need.
pytest_on_every_core() {
    OMP_WAIT_POLICY=passive step pytest --numprocesses logical --maxprocesses 8 --dist loadfile "$@"
}

require_maturin() {
    if ! command -v maturin >/dev/null; then
        enter_venv
        install_packages maturin
    fi
}

# Builds a wheel into the folder $1, and sets `wheel` to its path. The rest goes to maturin.
build_wheel() {
    require_cargo
    require_maturin
    rm -f "$1"/rifflebox-*.whl
    step maturin build --locked --out "$@"
    # shellcheck disable=SC2034 # The caller reads it.
    wheel=$(echo "$1"/rifflebox-*.whl)
}

# As users get it. Optimising the whole program takes minutes.
build_release_wheel() {
    build_wheel "$1" --release --strip
}

# On the build of the library that `cargo test --workspace --all-features` uses. maturin runs
# `cargo rustc`, which takes `--profile test` to mean a test harness, so `dev` is made to equal it.
build_test_wheel() {
    CARGO_PROFILE_DEV_OPT_LEVEL=${CARGO_PROFILE_TEST_OPT_LEVEL:-2} \
        CARGO_PROFILE_DEV_DEBUG=${CARGO_PROFILE_TEST_DEBUG:-false} \
        CARGO_PROFILE_DEV_CODEGEN_UNITS=${CARGO_PROFILE_TEST_CODEGEN_UNITS:-1} \
        CARGO_PROFILE_DEV_INCREMENTAL=false \
        build_wheel "$1" --profile dev --features workspace-features
}

# Prints the path of each NVRTC library that pip has installed for python3, newest first.
pip_nvrtc_libraries() {
    python3 - <<'PYTHON'
import sys
from pathlib import Path

for library in ("nvidia/cu13/lib/libnvrtc.so.13", "nvidia/cuda_nvrtc/lib/libnvrtc.so.12"):
    for folder in sys.path:
        if (path := Path(folder, library)).is_file():
            print(path.resolve())
PYTHON
}

# Where NVIDIA publishes NVRTC for pip, the tests that compile the kernels may not skip.
require_nvrtc_if_published() {
    RIFFLEBOX_NVRTC=${RIFFLEBOX_NVRTC:-$(pip_nvrtc_libraries | sed -n 1p)}
    if [[ -n $RIFFLEBOX_NVRTC ]]; then
        export RIFFLEBOX_NVRTC RIFFLEBOX_REQUIRE_NVRTC=1
    elif [[ $(uname -sm) =~ ^Linux\ (x86_64|aarch64)$ ]]; then
        fail "pip has not installed NVRTC: set RIFFLEBOX_NVRTC to the path of libnvrtc.so.13"
    else
        echo "There is no NVRTC for this platform, so the CUDA kernels will not be compiled."
    fi
}
