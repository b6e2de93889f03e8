#!/usr/bin/env bash
# Runs the checks that need builds of their own, and so are left out of test.sh. It needs what
# that does, and leaves the optimised wheel installed in .venv.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

compile_every_kernel() {
    RIFFLEBOX_COMPILE_ALL=1 \
        step cargo test --workspace --all-features --lib -- kernels_compile cuda::nvrtc
}

# Runs the tests of NVRTC with the library $2 of the requirement $1. PyTorch needs its own version
# of that package, so this one stays apart.
test_with_nvrtc() {
    local folder=$VIRTUAL_ENV/nvrtc/${1%%=*}
    install_packages --upgrade --target "$folder" "$1"
    RIFFLEBOX_NVRTC=$folder/nvidia/$2 compile_every_kernel
}

require_cargo
enter_venv
install_group dev
require_nvrtc_if_published

for feature in "" cuda cudarc-0_19 ndarray-0_17; do
    step cargo clippy --package rifflebox --all-targets --features "$feature" -- -D warnings
done

compile_every_kernel
if [[ $(uname -sm) == "Linux x86_64" ]]; then
    # The oldest refuses some of what newer ones accept.
    test_with_nvrtc 'nvidia-cuda-nvrtc-cu12==12.0.*' cuda_nvrtc/lib/libnvrtc.so.12
    # This one does not find its builtins by itself.
    test_with_nvrtc 'nvidia-cuda-nvrtc==13.0.*' cu13/lib/libnvrtc.so.13
fi

# The examples in the docs run the command line.
step cargo test --workspace --all-features --no-run
build_release_wheel target/wheels
install_wheel "$wheel"
# In one process, with PyTorch's threads as users have them.
step pytest
step scripts/test-packages.sh "$wheel" sdist
step scripts/test-c.sh --slow

printf '\nAll slow checks and tests passed, in %d s.\n' "$SECONDS"
