// A reader for `write_runs` that picks each unit of a vector from a place of its own.
//
// If all lanes took their units in the same order, they would be a whole number of vectors apart
// and fall into few banks. So a lane takes unit `i ^ twist` as its i-th, and then puts the bytes in
// order. The twists of eight neighbouring lanes reach all banks when the units of a vector lie in
// rows that are an odd number of vectors apart.
#pragma once
#include "staging.cuh"

// A twist, in bytes, that spreads the lanes of each group of eight.
template <class Unit>
DEVICE u32 twist_within_eights() {
    return sizeof(Unit) == 1 ? lane() % 8 : lane() % 8 * 2 / sizeof(Unit) * sizeof(Unit);
}

// One that also spreads the four groups, for when they read the same rows.
template <class Unit>
DEVICE u32 twist_within_warp() {
    return twist_within_eights<Unit>() ^ lane() / 8 * 4 / sizeof(Unit) * sizeof(Unit);
}

template <class Unit>
DEVICE uint4 packed(const Unit (&units)[VECTOR / sizeof(Unit)]) {
    if constexpr (sizeof(Unit) == 16) {
        return units[0];
    } else if constexpr (sizeof(Unit) == 8) {
        return {u32(units[0]), u32(units[0] >> 32), u32(units[1]), u32(units[1] >> 32)};
    } else {
        const auto word = [&](u32 i) -> u32 {
            if constexpr (sizeof(Unit) == 4) return units[i];
            if constexpr (sizeof(Unit) == 2) {
                return __byte_perm(units[2 * i], units[2 * i + 1], 0x5410);
            }
            if constexpr (sizeof(Unit) == 1) {
                return __byte_perm(__byte_perm(units[4 * i], units[4 * i + 1], 0x40),
                                   __byte_perm(units[4 * i + 2], units[4 * i + 3], 0x40), 0x5410);
            }
        };
        return {word(0), word(1), word(2), word(3)};
    }
}

// Moves each byte `i` to `i ^ twist`.
template <class Unit>
DEVICE uint4 untwisted(uint4 v, u32 twist) {
    if (sizeof(Unit) <= 8 && twist & 8) v = {v.z, v.w, v.x, v.y};
    if (sizeof(Unit) <= 4 && twist & 4) v = {v.y, v.x, v.w, v.z};
    if (sizeof(Unit) > 2) return v;
    const u32 order = 0x3210 ^ twist % 4 * 0x1111;
    return {__byte_perm(v.x, 0, order), __byte_perm(v.y, 0, order), __byte_perm(v.z, 0, order),
            __byte_perm(v.w, 0, order)};
}

// `place(origin, units, offsets)` fills an array with the offsets of these units of a run.
template <class Unit, class Place>
struct Picker {
    u32 twist;
    Place place;

    DEVICE uint4 vector(u32 origin, u32 start) const {
        constexpr u32 UNITS = VECTOR / sizeof(Unit);
        u32 numbers[UNITS], offsets[UNITS];
#pragma unroll
        for (u32 i = 0; i < UNITS; ++i) {
            numbers[i] = start / sizeof(Unit) + (i ^ twist / sizeof(Unit));
        }
        place(origin, numbers, offsets);
        Unit units[UNITS];
#pragma unroll
        for (u32 i = 0; i < UNITS; ++i) units[i] = staged<Unit>(offsets[i]);
        return untwisted<Unit>(packed<Unit>(units), twist);
    }

    DEVICE Unit unit(u32 origin, u32 start) const {
        u32 numbers[] = {u32(start / sizeof(Unit))}, offsets[1];
        place(origin, numbers, offsets);
        return staged<Unit>(offsets[0]);
    }
};

template <class Unit, class Place>
DEVICE Picker<Unit, Place> picker(u32 twist, Place place) {
    return {twist, place};
}

template <class T, u32 N>
DEVICE constexpr u32 length(const T (&)[N]) {
    return N;
}
