// How a gradient is shared between the operands, and stored.
#pragma once
#include "packs.cuh"

// The places of the arrays in a walk. The second operand's follow the first's.
constexpr u32 GRAD = 0, OPERANDS = 1, GRADIENTS = 3, ARRAYS = 5;

struct Rule {
    bool is_largest, accumulates;
    float tie_shares[2];

    DEVICE Wide share(u32 operand, Bits grad, Bits own, Bits other) const {
        const Wide left = widened(own), right = widened(other), whole = widened(grad);
        const bool is_above = left > right, is_below = left < right;
        if (is_above || is_below) return is_above == is_largest ? whole : 0;
        return tie_shares[operand] == 0 ? 0 : whole * tie_shares[operand];
    }

    template <u32 N, class Value>
    DEVICE void store(u8* target, Value value) const {
        Pack<N> pack;
        if (accumulates) {
            const Pack<N> old = Pack<N>::at(target);
            pack = Pack<N>::of([&](u32 j) { return rounded(widened(old[j]) + value(j)); });
        } else {
            pack = Pack<N>::of([&](u32 j) { return rounded(value(j)); });
        }
        pack.store(target);
    }
};

// Some packs of `grad` and of both operands.
template <u32 N, u32 COUNT>
struct Inputs {
    Pack<N> grad[COUNT], operands[2][COUNT];

    DEVICE Inputs(const Operand* arrays, const i64 (&offsets)[COUNT][ARRAYS]) {
        arrays[GRAD].load(grad, offsets, GRAD);
        arrays[OPERANDS].load(operands[0], offsets, OPERANDS);
        arrays[OPERANDS + 1].load(operands[1], offsets, OPERANDS + 1);
    }

    DEVICE Wide share(const Rule& rule, u32 operand, u32 i, u32 j) const {
        return rule.share(operand, grad[i][j], operands[operand][i][j],
                          operands[1 - operand][i][j]);
    }
};
