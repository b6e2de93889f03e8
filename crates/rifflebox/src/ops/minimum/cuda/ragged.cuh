// A dense output whose rows are not whole vectors is still written in vectors, which run on from
// one row into the next. An operand that is laid out otherwise is read by elements, and jumps where
// a row ends. Either a vector touches two rows at most, or all jumps are alike.
#pragma once
#include "element.cuh"
#include "walk.cuh"

struct RaggedPacks {
    const u8* operands[2];
    u8* out;
    i64 steps[2];
    i64 jumps[2];  // What a row's end adds to the step, if rows are shorter than a vector.
    bool are_like_out[2];
    u64 len;
    Divisor row_len;
    Walk<2> walk;

    template <class Combine>
    DEVICE void combine(Combine combined) const {
        const u64 first = (u64(blockIdx.x) * THREADS + threadIdx.x) * PER_VECTOR;
        if (first >= len) return;
        const u32 count = min(len - first, u64(PER_VECTOR));
        i64 ends[2][2];
        u32 left_in_row;
        with_number_type(len, [&](auto zero) {
            using Number = decltype(zero);
            Number items[] = {Number(first), Number(first + count - 1)};
            const Number row_end = (row_len.divide(items[0]) + 1) * Number(row_len.value);
            left_in_row = min(Number(row_end - items[0]), Number(PER_VECTOR));
            walk.offsets(items, ends);
        });

        Pack<PER_VECTOR> packs[2];
#pragma unroll
        for (u32 n = 0; n < 2; ++n) {
            const u8* source = operands[n] + ends[0][n];
            if (are_like_out[n] && count == PER_VECTOR) {
                packs[n] = Pack<PER_VECTOR>::at(source);
                continue;
            }
            const bool has_short_rows = row_len.value < PER_VECTOR;
            const u32 period = has_short_rows ? row_len.value : PER_VECTOR;
            const i64 jump =
                has_short_rows ? jumps[n] : ends[1][n] - ends[0][n] - (count - 1) * steps[n];
            const i64 long_step = steps[n] + jump;
            u32 left = left_in_row;
            packs[n] = Pack<PER_VECTOR>::of([&](u32 j) {
                const Bits element = j < count ? Pack<1>::at(source)[0] : 0;
                source += left == 1 ? long_step : steps[n];
                left = left == 1 ? period : left - 1;
                return element;
            });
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
