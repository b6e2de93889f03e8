// The type of box that this compilation is for. `SHAPE_KIND` is a `ShapeKind` of mod.rs.
#pragma once

#if SHAPE_KIND == 0
#include "upright.cuh"
using Shape = Upright<float>;
#elif SHAPE_KIND == 1
#include "upright.cuh"
using Shape = Upright<double>;
#elif SHAPE_KIND == 2
#include "rotated.cuh"
using Shape = Rotated;
#else
#include "quad.cuh"
using Shape = Quad;
#endif
