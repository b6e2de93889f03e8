#!/usr/bin/env bash
# Runs the Python tests with the oldest NumPy and PyTorch that are supported, and those of JAX and
# ONNX Runtime with the oldest of these. Arguments go to pytest, in the first run.
# RIFFLEBOX_WHEEL names a wheel to test instead of building one, and RIFFLEBOX_OLDEST_VENV another
# place for the environment than .venv/oldest.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

python3 -c 'import sys; sys.exit(sys.version_info[:2] not in [(3, 10), (3, 11)])' ||
    fail "python3 must be Python 3.10 or 3.11, since the oldest NumPy supports no later one"

if [[ -n ${RIFFLEBOX_WHEEL:-} ]]; then
    wheel=$(absolute "$RIFFLEBOX_WHEEL")
else
    build_test_wheel target/wheels
fi
folder=$(absolute "${RIFFLEBOX_OLDEST_VENV:-$PWD/.venv/oldest}")
enter_venv "$folder"
install_group oldest
install_wheel "$wheel"
pytest_on_every_core "$@"

# JAX needs a newer NumPy. These tests do without PyTorch, and so without conftest.py.
enter_venv "$folder-hosts"
install_group oldest-hosts
install_wheel "$wheel"
step pytest --noconftest -m "not gpu" python/tests/test_jax_tracing.py python/tests/test_onnx_runtime.py
