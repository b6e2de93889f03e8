// For programs that are compiled once for each type of element. Integers count as unsigned.
#pragma once
#include "prelude.cuh"

template <u32 N, class First, class... Rest>
struct Nth : Nth<N - 1, Rest...> {};

template <class First, class... Rest>
struct Nth<0, First, Rest...> {
    using Type = First;
};

// In the order of `TypedProgram` in typed.rs.
using Element = Nth<ELEMENT, u8, u16, u32, u64, f16, bf16, float, double>::Type;
using Bits = Nth<ELEMENT, u8, u16, u32, u64, u16, u16, u32, u64>::Type;
// What a float is computed in.
using Wide = Nth<ELEMENT, u8, u16, u32, u64, float, float, float, double>::Type;
// A register's worth of elements.
using Word = Nth<sizeof(Element) == 8, u32, u64>::Type;

constexpr bool IS_FLOAT = ELEMENT >= 4;
constexpr bool IS_F16 = ELEMENT == 4;
constexpr u32 SIZE = sizeof(Element);
constexpr u32 PER_WORD = sizeof(Word) / SIZE;
constexpr u32 PER_VECTOR = 16 / SIZE;

DEVICE Wide widened(Bits bits) {
    return bit_cast<Element>(bits);
}

DEVICE Bits rounded(Wide value) {
    Element element;
    round_into(element, value);
    return bit_cast<Bits>(element);
}

// `N` neighbouring elements, which stay packed in registers. They fill whole words, or `N` is one.
template <u32 N>
struct Pack {
    static constexpr u32 WORDS = (N + PER_WORD - 1) / PER_WORD;
    static constexpr u32 BYTES = N * SIZE;
    Word words[WORDS];

    // Both need an address that is aligned to the pack, or to 16 bytes.
    static DEVICE Pack at(const u8* address) {
        if constexpr (N == 1)
            return {*reinterpret_cast<const Bits*>(address)};
        else
            return bit_cast<Pack>(*reinterpret_cast<const Aligned*>(address));
    }

    DEVICE void store(u8* address) const {
        if constexpr (N == 1)
            *reinterpret_cast<Bits*>(address) = words[0];
        else
            __stwb(reinterpret_cast<uint4*>(address), bit_cast<uint4>(*this));
    }

    template <class Make>
    static DEVICE Pack of(Make element) {
        Pack pack = {};
#pragma unroll
        for (u32 i = 0; i < N; ++i) pack.words[i / PER_WORD] |= Word(Bits(element(i))) << shift(i);
        return pack;
    }

    DEVICE Bits operator[](u32 i) const { return words[i / PER_WORD] >> shift(i); }

  private:
    struct alignas(BYTES < 16 ? BYTES : 16) Aligned {
        Word words[WORDS];
    };

    static DEVICE u32 shift(u32 i) { return i % PER_WORD * SIZE * 8; }
};
