#!/usr/bin/env bash
# Runs the tests on an NVIDIA GPU, and then the kernels under compute-sanitizer.

usage="usage: scripts/test-gpu.sh             build and test here, with cargo and Python 3.10+
       scripts/test-gpu.sh --pack DIR  build into DIR, on a machine that needs no GPU
       scripts/test-gpu.sh --from DIR  test what --pack built, with no cargo and no network;
                                       python3 must have pytest, NumPy, PyTorch, CuPy and JAX
RIFFLEBOX_HUGE_TESTS=1 adds the tests that pass 2^31 elements, on the CPU and the GPU."

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

pack=$(absolute "${2:-}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
failures=()

# Builds the program as $1/rifflebox, and each test binary as $1/tests/KIND-NAME. They are those
# of test.sh, so after it nothing is compiled.
build_binaries() {
    require_cargo
    mkdir -p "$1/tests"
    cargo test --workspace --all-features --no-run --message-format=json-render-diagnostics \
        >"$scratch/artifacts.json"
    python3 - "$scratch/artifacts.json" "$1" <<'PYTHON'
import json
import shutil
import sys
from pathlib import Path

for line in Path(sys.argv[1]).read_text().splitlines():
    artifact = json.loads(line)
    if executable := artifact.get("executable"):
        kind, name = artifact["target"]["kind"][0], artifact["target"]["name"]
        if artifact["profile"]["test"]:
            shutil.copy(executable, Path(sys.argv[2], "tests", f"{kind}-{name}"))
        elif kind == "bin":
            shutil.copy(executable, Path(sys.argv[2], name))
PYTHON
}

require_gpu() {
    local info
    info=$("$1/rifflebox" info)
    grep -q '^GPU *cuda:' <<<"$info" || fail "these tests need an NVIDIA GPU, but found:"$'\n'"$info"
}

# Puts pip's NVRTC on the loader's path, where the library picks the version that suits the driver.
expose_pip_nvrtc() {
    local library
    while read -r library; do
        export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}${library%/*}"
    done < <(pip_nvrtc_libraries)
}

# Goes on after a failure, so that one visit to a GPU machine shows them all.
attempt() {
    step "$@" || failures+=("$*")
}

sanitize() {
    local sanitizer tool
    if ! sanitizer=$(PATH="$PATH:${CUDA_HOME:-/usr/local/cuda}/bin" command -v compute-sanitizer); then
        failures+=("compute-sanitizer was not found: install the CUDA toolkit, or add it to PATH")
    elif [[ $("$1" --list sanitize) != *": test"* ]]; then
        failures+=("no test has 'sanitize' in its name")
    else
        for tool in memcheck racecheck initcheck synccheck; do
            attempt "$sanitizer" --tool "$tool" --error-exitcode 1 "$1" sanitize --test-threads 1
        done
    fi
}

# One at a time, since each needs many gigabytes on both devices.
run_huge_tests() {
    if [[ ${RIFFLEBOX_HUGE_TESTS:-} != 1 ]]; then
        printf '\nSkipped the tests that pass 2^31 elements: RIFFLEBOX_HUGE_TESTS=1 runs them.\n'
    elif [[ $("$1" --list --ignored huge) != *": test"* ]]; then
        failures+=("no ignored test has 'huge' in its name")
    else
        attempt "$1" --ignored huge --test-threads 1
    fi
}

run_tests() {
    local binary
    export RIFFLEBOX_REQUIRE_GPU=1 RIFFLEBOX_BIN="$1/rifflebox"
    # The binaries look for this folder beside the place where they were built.
    if [[ -z ${RIFFLEBOX_SHARED:-} && -d ../shared ]]; then
        export RIFFLEBOX_SHARED="$PWD/../shared"
    fi
    expose_pip_nvrtc
    step "$RIFFLEBOX_BIN" info
    for binary in "$1"/tests/*; do
        attempt "$binary"
    done
    run_huge_tests "$1/tests/lib-rifflebox"
    attempt python3 -m pytest
    sanitize "$1/tests/lib-rifflebox"

    ((${#failures[@]} == 0)) || fail "not everything passed:$(printf '\n  %s' "${failures[@]}")"
    printf '\nAll GPU tests passed.\n'
}

case "$#:${1:-}" in
0:)
    build_binaries "$scratch"
    require_gpu "$scratch"
    enter_venv
    install_group dev
    install_group gpu
    install_ultralytics
    build_test_wheel "$scratch"
    install_wheel "$wheel"
    run_tests "$scratch"
    ;;
2:--pack)
    build_binaries "$scratch"
    strip "$scratch/rifflebox" "$scratch"/tests/*
    mkdir -p "$pack"
    tar -czf "$pack/binaries.tar.gz" -C "$scratch" rifflebox tests
    build_test_wheel "$pack"
    du -sh "$pack"
    ;;
2:--from)
    wheels=("$pack"/rifflebox-*.whl)
    [[ -f $pack/binaries.tar.gz && -f ${wheels[0]} ]] || fail "$pack was not made by --pack"
    tar -xzf "$pack/binaries.tar.gz" -C "$scratch"
    require_gpu "$scratch"
    # A wheel is a zip file, so this needs no pip.
    python3 -m zipfile --extract "${wheels[0]}" "$scratch/package"
    export PYTHONPATH="$scratch/package${PYTHONPATH:+:$PYTHONPATH}"
    run_tests "$scratch"
    ;;
1:-h | 1:--help)
    echo "$usage"
    ;;
*)
    echo "$usage" >&2
    exit 2
    ;;
esac
