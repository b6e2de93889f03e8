#!/usr/bin/env bash
# Installs rifflebox in each way that a user can, and runs NMS with it outside the checkout.

usage="usage: scripts/test-packages.sh [CHECK...]    all the named checks by default
  wheel           build the wheel, check its contents and tags, and install it
  sdist           build the sdist, check its contents, and install it
  FILE            the same for a .whl or .tar.gz that was built from this source
  crates          cargo package, and the contents of both crates
  pip-git         pip install git+file://...
  cargo-git       cargo install --git file://...
  git-dependency  a crate that depends on this one by git URL
The last three use the commit at HEAD. Only the wheel is optimised."

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Makes the builds that follow quick: unoptimised, with the dependencies of earlier ones.
share_dependencies() {
    require_cargo
    export CARGO_TARGET_DIR=$PWD/target/packages CARGO_PROFILE_DEV_DEBUG=0 CARGO_INCREMENTAL=0
    export MATURIN_PEP517_ARGS="--profile dev" MATURIN_PEP517_USE_BASE_PYTHON=1
    # Files from an archive bear old dates, so cargo would take an earlier build of ours as fresh.
    cargo clean --quiet --package rifflebox --package rifflebox-cli --package rifflebox-ffi \
        --package rifflebox-python
}

# Sets `url` and `commit`.
locate_head() {
    [[ -e .git ]] || fail "this check needs a git checkout"
    url=$(python3 -c 'import pathlib; print(pathlib.Path.cwd().as_uri())')
    commit=$(git rev-parse HEAD)
}

# The wheel and the program must build whatever CUDA toolkit a machine has.
expose_unusable_nvcc() {
    mkdir "$work/toolkit"
    printf '#!/bin/sh\necho an unknown version\n' >"$work/toolkit/nvcc"
    chmod +x "$work/toolkit/nvcc"
    export PATH=$work/toolkit:$PATH
}

# Runs the command line, which these words start, in the current folder.
try_command() {
    printf '%s\n' x1,y1,x2,y2,score 0,0,10,10,0.8 1,0,11,10,0.9 50,50,60,60,0.7 >boxes.csv
    rm -f kept.csv
    step "$@" nms boxes.csv -o kept.csv
    printf '%s\n' x1,y1,x2,y2,score 1,0,11,10,0.9 50,50,60,60,0.7 | diff - kept.csv
    local status=0
    "$@" nms absent.csv 2>/dev/null || status=$?
    ((status == 1)) || fail "an error gave the exit status $status"
    "$@" completions bash | bash -n
}

# Installs the requirement $1 into a new environment, and runs it there.
try_with_pip() {
    cp scripts/packages/smoke.py "$work"
    cd "$work"
    expose_unusable_nvcc
    python3 -m venv venv
    # pip would otherwise keep an unoptimised wheel, and serve it to later installs.
    step venv/bin/python -m pip install --quiet --no-compile --no-cache-dir "$1"
    step venv/bin/python -I smoke.py
    try_command venv/bin/rifflebox
    try_command venv/bin/python -I -m rifflebox
}

check_file() {
    step python3 scripts/packages/contents.py "$1"
    [[ $1 == *.whl ]] || share_dependencies
    try_with_pip "$1"
}

check_wheel() {
    build_release_wheel "$work"
    check_file "$wheel"
}

check_sdist() {
    require_cargo
    require_maturin
    step maturin sdist --out "$work"
    check_file "$work"/rifflebox-*.tar.gz
}

check_crates() {
    share_dependencies
    rm -f "$CARGO_TARGET_DIR"/package/*.crate
    step cargo package --package rifflebox --package rifflebox-cli --all-features --locked \
        --allow-dirty
    step python3 scripts/packages/contents.py "$CARGO_TARGET_DIR"/package/*.crate
}

check_pip_git() {
    locate_head
    share_dependencies
    try_with_pip "git+$url@$commit"
}

check_cargo_git() {
    locate_head
    share_dependencies
    cd "$work"
    expose_unusable_nvcc
    step cargo install --git "$url" --rev "$commit" --debug --root .
    try_command bin/rifflebox
}

check_git_dependency() {
    locate_head
    share_dependencies
    cargo init --quiet --vcs none --name dependent "$work"
    cp scripts/packages/smoke.rs "$work/src/main.rs"
    cd "$work"
    step cargo add rifflebox --git "$url" --rev "$commit"
    step cargo run
    [[ $(cargo pkgid rifflebox) == "git+$url"* ]] || fail "rifflebox did not come from $url"
}

(($#)) || set -- wheel sdist crates pip-git cargo-git git-dependency
for check; do
    case $check in
    wheel | sdist | crates | pip-git | cargo-git | git-dependency | *.whl | *.tar.gz) ;;
    -h | --help)
        echo "$usage"
        exit
        ;;
    *)
        echo "$usage" >&2
        exit 2
        ;;
    esac
done

# Each in a subshell, so that none inherits another's folder or settings.
for check; do
    work=$(mktemp -d "$scratch/XXXXXX")
    case $check in
    *.*) (check_file "$(absolute "$check")") ;;
    *) ("check_${check//-/_}") ;;
    esac
done
printf '\nThe packages passed: %s\n' "$*"
