// A dense output whose rows are not whole vectors is still written in vectors, which run on from
// one row into the next. An operand that is laid out otherwise is read by elements, and jumps where
// a row ends. Rows that are shorter than a vector make up a stretch in which all jumps are alike,
// and a longer row is a stretch by itself. A vector touches two stretches at most.
#pragma once
#include "keys.cuh"
#include "walk.cuh"

struct RaggedJob {
    const u8* operands[2];
    u8* out;
    i32 steps[2];
    i32 jumps[2];  // What the end of a short row adds to the step, or else zero.
    bool are_like_out[2];
    u64 len;
    Divisor row_len, stretch_len;
    Walk<2> walk;
    Order order;

    template <bool HAS_SHORT_ROWS, class Combine>
    DEVICE void combine(Combine combined) const {
        const u64 first = (u64(blockIdx.x) * THREADS + threadIdx.x) * PER_VECTOR;
        if (first >= len) return;
        const u32 count = min(len - first, u64(PER_VECTOR));
        // The offsets of the first element, and what they would be if it lay in the next stretch.
        i64 starts[2], later_starts[2];
        u32 left_in_row, left_in_stretch;
        with_number_type(len, [&](auto zero) {
            using Number = decltype(zero);
            const auto left_in = [&](Divisor length) -> u32 {
                const Number end = (length.divide(Number(first)) + 1) * Number(length.value);
                return min(Number(end - Number(first)), Number(PER_VECTOR));
            };
            left_in_stretch = left_in(stretch_len);
            left_in_row = HAS_SHORT_ROWS ? left_in(row_len) : 0;
            walk.offsets(Number(first), starts);
#pragma unroll
            for (u32 n = 0; n < 2; ++n) later_starts[n] = starts[n];
            if (left_in_stretch >= count) return;
            walk.offsets(Number(first) + left_in_stretch, later_starts);
            const u32 rows = HAS_SHORT_ROWS ? row_len.divide(left_in_stretch - 1) + 1 : 0;
#pragma unroll
            for (u32 n = 0; n < 2; ++n)
                later_starts[n] -= i32(left_in_stretch) * steps[n] + i32(rows) * jumps[n];
        });

        Pack<PER_VECTOR> packs[2];
#pragma unroll
        for (u32 n = 0; n < 2; ++n) {
            const u8 *start = operands[n] + starts[n], *later = operands[n] + later_starts[n];
            if (are_like_out[n] && count == PER_VECTOR) {
                packs[n] = Pack<PER_VECTOR>::at(start);
            } else if (!HAS_SHORT_ROWS && steps[n] == 0) {
                const Bits own = Pack<1>::at(start)[0], next = Pack<1>::at(later)[0];
                packs[n] =
                    Pack<PER_VECTOR>::of([&](u32 j) { return j < left_in_stretch ? own : next; });
            } else {
                u32 left = left_in_row;
                i32 offset = 0;
                packs[n] = Pack<PER_VECTOR>::of([&](u32 j) {
                    const u8* address = (j < left_in_stretch ? start : later) + offset;
                    offset += HAS_SHORT_ROWS && left == 1 ? steps[n] + jumps[n] : steps[n];
                    left = left == 1 ? u32(row_len.value) : left - 1;
                    return j < count ? Pack<1>::at(address)[0] : 0;
                });
            }
        }

        const auto result =
            Pack<PER_VECTOR>::of([&](u32 j) { return combined(packs[0][j], packs[1][j]); });
        u8* const target = out + first * SIZE;
        if (count == PER_VECTOR) return result.store(target);
#pragma unroll
        for (u32 j = 0; j < PER_VECTOR; ++j) {
            if (j < count) Pack<1>{result[j]}.store(target + j * SIZE);
        }
    }
};
