// The slices of an array that are searched, and their results.
#pragma once
#include "keys.cuh"
#include "walk.cuh"

// Where one slice starts, in bytes.
struct Slice {
    i64 x, values, indices;
};

struct Slices {
    const u8* x;
    u8* values;  // May be null.
    u8* indices;
    Order order;
    u64 count;
    Walk<3> walk;

    DEVICE Slice find(u64 number) const {
        i64 offsets[3];
        with_number_type(count, [&](auto zero) { walk.offsets(decltype(zero)(number), offsets); });
        return {offsets[0], offsets[1], offsets[2]};
    }

    DEVICE void write(i64 to_value, i64 to_index, Bits value, u64 index) const {
        if (values) Pack<1>{value}.store(values + to_value);
        *reinterpret_cast<u64*>(indices + to_index) = index;
    }
};
