// A sine and cosine with the CPU's bits: the twin of trig.rs.
#pragma once
#include "geometry.cuh"

constexpr double PI = 3.141592653589793;
constexpr double TAU = 2 * PI;
constexpr double FRAC_PI_2 = PI / 2;
constexpr double FRAC_PI_2_TAIL = 6.123233995736766e-17;

__device__ const u64 TURNS_PER_RADIAN[19] = {
    0x0000000000000000, 0x28be60db9391054a, 0x7f09d5f47d4d3770, 0x36d8a5664f10e410,
    0x7f9458eaf7aef158, 0x6dc91b8e909374b8, 0x01924bba82746487, 0x3f877ac72c4a69cf,
    0xba208d7d4baed121, 0x3a671c09ad17df90, 0x4e64758e60d4ce7d, 0x272117e2ef7e4a0e,
    0xc7fe25fff7816603, 0xfbcbc462d6829b47, 0xdb4d9fb3c9f2c26d, 0xd3d18fd9a797fa8b,
    0x5d49eeb1faf97c5e, 0xcf41ce7de294a4ba, 0x9afed7ec47e35742,
};

struct Turn {
    double sin, cos;
};

struct SplitAngle {
    u32 quarters;
    double rest;
};

// Few angles need it, and it is long.
__device__ __noinline__ double within_one_turn(double degrees) {
    return fmod(degrees, 360.0);
}

DEVICE SplitAngle split_degrees(double angle) {
    if (angle >= 360) angle = within_one_turn(angle);
    const u32 quarters = u32(angle * (1.0 / 90) + 0.5);
    return {quarters, (angle - double(quarters) * 90) * (PI / 180)};
}

DEVICE u64 turns_per_radian_at(u32 bit) {
    const u32 word = bit / 64, shift = bit % 64;
    return TURNS_PER_RADIAN[word] << shift | TURNS_PER_RADIAN[word + 1] >> 1 >> (63 - shift);
}

DEVICE SplitAngle split_many_radians(double angle) {
    const u64 bits = __double_as_longlong(angle);
    const u64 integer = (bits & ((1ull << 52) - 1)) | 1ull << 52;
    const u32 first_bit = u32(bits >> 52) + 64 - 1075;
    const u64 turned = integer * turns_per_radian_at(first_bit) +
                       __umul64hi(integer, turns_per_radian_at(first_bit + 64));
    const u64 quarters = (turned + (1ull << 61)) >> 62;
    return {u32(quarters), double(i64(turned - (quarters << 62))) * (TAU * 0x1p-64)};
}

DEVICE SplitAngle split_radians(double angle) {
    if (angle >= TAU) return split_many_radians(angle);
    const u32 quarters = u32(angle * (1.0 / FRAC_PI_2) + 0.5);
    const double turned = quarters;
    return {quarters, angle - turned * FRAC_PI_2 - turned * FRAC_PI_2_TAIL};
}

DEVICE Turn turn_near_zero(double x) {
    const double square = x * x;
    double sin = 1, cos = 1;
#pragma unroll
    for (int term = 8; term >= 1; --term) {
        const double n = 2 * term;
        sin = 1 - square * (1 / (n * (n + 1))) * sin;
        cos = 1 - square * (1 / (n * (n - 1))) * cos;
    }
    return {x * sin, cos};
}

DEVICE Turn clockwise_turn(double angle, const Geometry& geometry) {
    const SplitAngle split =
        geometry.is_in_degrees ? split_degrees(fabs(angle)) : split_radians(fabs(angle));
    Turn turn = turn_near_zero(split.rest);
    if (split.quarters & 1) turn = {turn.cos, -turn.sin};
    if (split.quarters & 2) turn = {-turn.sin, -turn.cos};
    return {(angle < 0) == geometry.is_clockwise ? -turn.sin : turn.sin, turn.cos};
}
