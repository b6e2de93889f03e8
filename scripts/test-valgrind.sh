#!/usr/bin/env bash
# Runs the CPU's kernels under valgrind's memcheck. Arguments replace the choice of tests, and go
# to `cargo test`.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

require_cargo
command -v valgrind >/dev/null || fail "valgrind was not found: install it"

# By default, memcheck lets an aligned vector load reach past the end of an allocation.
valgrind="valgrind --quiet --error-exitcode=1 --partial-loads-ok=no --fair-sched=yes"
valgrind+=" --leak-check=full --show-leak-kinds=definite --errors-for-leak-kinds=definite"

# So that a report names the line.
export CARGO_PROFILE_TEST_DEBUG=line-tables-only

under_valgrind() {
    step cargo test --config "target.'cfg(all())'.runner = '$valgrind'" \
        --package rifflebox --features ndarray-0_17 --no-fail-fast "$@"
}

# Parts of the names of unit tests that reach each kernel with little data.
chosen=(
    cpu:: primitives:: tensor:: layouts:: sanitize any_type_shape_and_layout strided_
    every_format every_mix_of_options every_count any_number_of crowded_boxes crowds long_chains
)

if (($# > 0)); then
    under_valgrind "$@"
else
    under_valgrind --test views --test ndarray
    under_valgrind --lib -- "${chosen[@]}"
fi

printf '\nvalgrind found no fault.\n'
