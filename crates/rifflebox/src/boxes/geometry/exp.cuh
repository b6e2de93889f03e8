// The exponential function: the twin of exp.rs, which explains the numbers.
#pragma once
#include "prelude.cuh"

// The terms of the series from that of `POWER` on, divided by that power of `x`.
template <u32 DEGREE, u32 POWER = 0, u64 FACTORIAL = 1, class Real>
DEVICE Real exp_series(Real x) {
    constexpr Real INVERSE = Real(1) / Real(FACTORIAL);
    if constexpr (POWER == DEGREE) {
        return INVERSE;
    } else {
        return exp_series<DEGREE, POWER + 1, FACTORIAL*(POWER + 1)>(x) * x + INVERSE;
    }
}

DEVICE double shared_exp(double x) {
    constexpr double LOG2_E = 0x1.71547652b82fep0, ROUNDER = 0x3p51, LIMIT = 708;
    constexpr double LN_2_HIGH = 0x1.62e42feep-1, LN_2_LOW = 0x1.a39ef35793c76p-33;
    const double rounded = x * LOG2_E + ROUNDER, doublings = rounded - ROUNDER;
    const double rest = (x - doublings * LN_2_HIGH) - doublings * LN_2_LOW;
    const double power = __hiloint2double((u32(__double2loint(rounded)) + 1023) << 20, 0);
    return x < -LIMIT ? 0 : x > LIMIT ? infinity() : exp_series<13>(rest) * power;
}

DEVICE float shared_exp(float x) {
    constexpr float LOG2_E = 0x1.715476p0f, ROUNDER = 0x3p22f, LIMIT = 87;
    constexpr float LN_2_HIGH = 0x1.62e4p-1f, LN_2_LOW = 0x1.7f7d1cp-20f;
    const float rounded = x * LOG2_E + ROUNDER, doublings = rounded - ROUNDER;
    const float rest = (x - doublings * LN_2_HIGH) - doublings * LN_2_LOW;
    const float power = __uint_as_float((__float_as_uint(rounded) + 127) << 23);
    return x < -LIMIT ? 0 : x > LIMIT ? infinity() : exp_series<7>(rest) * power;
}
