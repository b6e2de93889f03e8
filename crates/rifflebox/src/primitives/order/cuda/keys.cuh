// Values as keys: unsigned integers of which the better is the larger, and equal values tie.
//
// A float is multiplied by 1 or -1 and added to zero. That turns -0 into +0 and, but for a double,
// every NaN into the GPU's canonical one, which is the largest positive. Then the bits of a
// negative float are inverted, and a positive one gets the top bit. Last, a mask inverts the sign
// of signed integers, and the whole key if that is needed to put the smallest first. All of it is
// done to a whole word of elements at once.
#pragma once
#include "element.cuh"

using Key = Word;
constexpr u32 KEY_BITS = SIZE * 8;
constexpr Bits TOP_BIT = Bits(1) << (KEY_BITS - 1);

// Both fields are repeated for each element of a word.
struct Order {
    u64 factor, mask;

    template <u32 N>
    DEVICE Pack<N> keys(Pack<N> pack) const {
#pragma unroll
        for (Word& word : pack.words) word = (IS_FLOAT ? ordered(scaled(word)) : word) ^ Word(mask);
        return pack;
    }

    DEVICE Key key(Bits value) const { return keys(Pack<1>{value})[0]; }

    // The value whose key this is. A zero or a NaN has lost bits, and is read from `source`.
    DEVICE Bits value(Key key, const u8* source) const {
        const Bits bits = key ^ mask;
        if (!IS_FLOAT) return bits;
        if (bits == TOP_BIT || bits == Bits(~Bits(0))) return Pack<1>::at(source)[0];
        return (bits & TOP_BIT ? bits ^ TOP_BIT : ~bits) ^ (factor & TOP_BIT);
    }

  private:
    DEVICE Word scaled(Word word) const {
        if constexpr (SIZE == 8) {
            const double value = fma(bit_cast<double>(u64(word)), bit_cast<double>(factor), 0.0);
            return value != value ? ~0ull >> 1 : bit_cast<u64>(value);
        }
        u32 result, bits = word, by = factor;
        const auto single = [](u32 a, u32 b) {
            return __float_as_uint(fmaf(__uint_as_float(a), __uint_as_float(b), 0.0f));
        };
        if constexpr (SIZE == 4) {
            result = single(bits, by);
        } else if constexpr (IS_F16) {
            asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(bits), "r"(by), "r"(0));
        } else {
#if __CUDA_ARCH__ >= 800
            asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(bits), "r"(by), "r"(0));
#else
            const u32 high = single(bits & 0xffff0000u, by << 16);
            result = __byte_perm(single(bits << 16, by << 16), high, 0x7632);
#endif
        }
        return result;
    }

    static DEVICE Word ordered(Word word) {
        if constexpr (SIZE == 8) return word ^ (i64(word) >> 63 | TOP_BIT);
        if constexpr (SIZE == 4) return word ^ u32(i32(word) >> 31 | TOP_BIT);
        u32 signs;  // Each half filled with its top bit.
        asm("prmt.b32 %0, %1, 0, 0xbb99;" : "=r"(signs) : "r"(u32(word)));
        return word ^ (signs | 0x80008000u);
    }
};

// A key and where it was found. No two are equal, and of equal keys the earlier is the larger.
// Zeros stand for nothing.
template <class Position>
struct alignas(8) RankAt {
    Position complement;
    Key key;

    static DEVICE RankAt of(Key key, Position position) { return {~position, key}; }
    DEVICE Position position() const { return ~complement; }

    DEVICE bool operator>(RankAt other) const {
        if constexpr (sizeof(RankAt) == 8)
            return bit_cast<u64>(*this) > bit_cast<u64>(other);
        else
            return key > other.key || (key == other.key && complement > other.complement);
    }

    // For `BlockSort`, which is to put the best first.
    static constexpr u32 ORDINAL_BITS = KEY_BITS;
    DEVICE bool precedes(RankAt other) const { return *this > other; }
    DEVICE Key ordinal() const { return Bits(~key); }
    static DEVICE RankAt past_last() { return {}; }
};
using Rank = RankAt<u32>;

// The best rank of `team` neighbouring lanes, a power of two. The whole warp must call it.
template <class Position>
DEVICE RankAt<Position> best_of_lanes(RankAt<Position> rank, u32 team) {
#pragma unroll 1
    for (u32 distance = 1; distance < team; distance *= 2) {
        rank = larger(rank, {__shfl_xor_sync(ALL_LANES, rank.complement, distance),
                             __shfl_xor_sync(ALL_LANES, rank.key, distance)});
    }
    return rank;
}
