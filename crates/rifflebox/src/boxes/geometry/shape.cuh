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
#elif SHAPE_KIND == 3
#include "quad.cuh"
using Shape = Quad;
#else
#include "cuboid.cuh"
using Shape = Cuboid;
#endif

// How many numbers make one box.
constexpr u32 COLUMNS = SHAPE_KIND < 2 ? 4 : SHAPE_KIND == 2 ? 5 : SHAPE_KIND == 3 ? 8 : 7;
