// What a pick does to a score: the twin of decay.rs.
#pragma once
#include "exp.cuh"

struct Decay {
    double sigma;
    bool is_gaussian;
    bool rounds_to_f32;

    DEVICE double lower(double score, double iou) const {
        const double product = score * (is_gaussian ? shared_exp(-(iou * iou) / sigma) : 1 - iou);
        return rounds_to_f32 ? double(float(product)) : product;
    }
};
