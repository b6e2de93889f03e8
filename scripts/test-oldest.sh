#!/usr/bin/env bash
# Runs the Python tests with the oldest NumPy and PyTorch that are supported. Arguments go to pytest.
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
enter_venv "$(absolute "${RIFFLEBOX_OLDEST_VENV:-$PWD/.venv/oldest}")"
install_group oldest
install_wheel "$wheel"
pytest_on_every_core "$@"
