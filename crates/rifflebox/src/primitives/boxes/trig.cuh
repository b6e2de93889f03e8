// A sine and cosine with the CPU's bits: the twin of trig.rs.
#pragma once
#include "geometry.cuh"

constexpr double PI = 3.141592653589793;
constexpr double TAU = 2 * PI;
constexpr double FRAC_PI_2 = PI / 2;
constexpr double FRAC_PI_2_TAIL = 6.123233995736766e-17;

struct Turn {
    double sin, cos;
};

struct SplitAngle {
    u32 quarters;
    double rest;
};

// Few angles need it, and it is long.
__device__ __noinline__ double remainder_of(double value, double period) {
    return fmod(value, period);
}

DEVICE SplitAngle split_degrees(double angle) {
    if (angle >= 360) angle = remainder_of(angle, 360);
    const u32 quarters = u32(angle * (1.0 / 90) + 0.5);
    return {quarters, (angle - double(quarters) * 90) * (PI / 180)};
}

DEVICE SplitAngle split_radians(double angle) {
    if (angle >= TAU) {
        const double rest = remainder_of(angle, TAU);
        const double shortfall = remainder_of((angle - rest) * (FRAC_PI_2_TAIL / FRAC_PI_2), TAU);
        angle = rest < shortfall ? rest - shortfall + TAU : rest - shortfall;
    }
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
