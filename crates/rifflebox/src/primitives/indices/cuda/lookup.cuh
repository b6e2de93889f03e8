// Reading indices as the rows that they name.
#pragma once
#include "prelude.cuh"

struct Lookup {
    Array indices;
    u64 size;
    u32* alarm;  // Null, or a flag for the host.

    // Negative indices count from the end. One that is out of range gives a row of `size` or more.
    template <u32 N, class Offset>
    DEVICE void load_rows(u64 (&rows)[N], Offset offset_of) const {
        indices.load_integers(rows, offset_of);
        const u64 wrap = indices.dtype == DType::U64 ? 0 : size;
#pragma unroll
        for (u32 i = 0; i < N; ++i) rows[i] += i64(rows[i]) < 0 ? wrap : 0;
    }

    // Raises the alarm if the row is out of range.
    DEVICE bool accepts(u64 row) const {
        if (row >= size && alarm) *alarm = 1;
        return row < size;
    }
};
