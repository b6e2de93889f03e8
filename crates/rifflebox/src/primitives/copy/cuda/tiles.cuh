// A copy that changes the order of the elements, one tile to a block.
//
// A tile is a box along any of the axes, shaped by the host so that it lies in long runs in both
// arrays. The block stages the source's runs and picks the target's runs from them. All tiles have
// one shape: the last along an axis steps back to fit, and writes a few elements a second time.
//
// Writing a part of a sector costs several times as much as writing all of it. So where runs end
// within sectors, tiles overlap a little, and only the first and the last write the runs' edges.
#pragma once
#include "picker.cuh"

// Offsets from a number, as in `Walk`, but within a tile and each quotient from the number itself.
struct Terms {
    struct Term {
        SmallDivisor divisor;
        i64 global;
        u32 shared;
    };
    u32 count;  // At least one, and the first has a divisor of one.
    Term terms[MAX_TERMS];

    DEVICE void add(u32 number, u8*& global, u32& shared) const {
        global += number * terms[0].global;
        shared += number * terms[0].shared;
#pragma unroll 1
        for (u32 k = 1; k < count; ++k) {
            const u32 quotient = terms[k].divisor.divide(number);
            global += quotient * terms[k].global;
            shared += quotient * terms[k].shared;
        }
    }
};

struct GridAxis {
    Divisor tiles;
    i64 steps[2];      // From tile to tile, in the source and the target.
    i64 last_tile[2];  // The offsets of the last.
    u32 overlaps;
};

struct TileJob {
    u8* source;  // The lowest byte of the first tile's first run.
    u8* target;
    Bounds bounds;

    u32 source_runs, source_run_bytes;
    SmallDivisor source_vectors;
    u32 first_unit;  // The bytes from the start of a staged run to its unit at index zero.

    u32 target_runs, target_run_bytes;
    SmallDivisor target_vectors;
    u32 has_edges;

    u32 grid_rank;
    Terms to_source_run, to_target_run, to_unit;
    GridAxis grid[MAX_AXES];
};

template <class Unit>
DEVICE void copy_tile(const TileJob& job) {
    u8 *source = job.source, *target = job.target;
    bool with_edges = job.has_edges;
    u32 rest = blockIdx.x;
#pragma unroll 1
    for (u32 k = 0; k < job.grid_rank; ++k) {
        const GridAxis& axis = job.grid[k];
        const u32 tiles = axis.tiles.value, quotient = axis.tiles.divide(rest);
        const u32 tile = rest - quotient * tiles;
        source += tile + 1 == tiles ? axis.last_tile[0] : tile * axis.steps[0];
        target += tile + 1 == tiles ? axis.last_tile[1] : tile * axis.steps[1];
        if (axis.overlaps && tile > 0 && tile + 1 < tiles) with_edges = false;
        rest = quotient;
    }

    const auto locate_source = [&](u32 number) {
        u8* data = source;
        u32 offset = skew(source);
        job.to_source_run.add(number, data, offset);
        return SourceRun{data, job.source_run_bytes, offset};
    };
    stage_runs<Fetch::Lines>(whole_block(), job.source_runs, job.source_vectors, job.bounds,
                             locate_source);
    finish_staging();

    const auto locate_target = [&](u32 number) {
        TargetRun run = {target, job.target_run_bytes, skew(source) + job.first_unit};
        job.to_target_run.add(number, run.data, run.origin);
        return run;
    };
    const auto place = [&](u32 origin, const auto& units, auto& offsets) {
        const Terms& terms = job.to_unit;
#pragma unroll
        for (u32 i = 0; i < length(units); ++i) {
            offsets[i] = origin + units[i] * terms.terms[0].shared;
        }
#pragma unroll 1
        for (u32 k = 1; k < terms.count; ++k) {
#pragma unroll
            for (u32 i = 0; i < length(units); ++i) {
                offsets[i] += terms.terms[k].divisor.divide(units[i]) * terms.terms[k].shared;
            }
        }
    };
    const bool fills_warps = job.target_vectors.value >= WARP;
    const u32 twist = fills_warps ? twist_within_warp<Unit>() : twist_within_eights<Unit>();
    write_runs<Unit, SECTOR>(whole_block(), job.target_runs, job.target_vectors, with_edges,
                             locate_target, picker<Unit>(twist, place));
}
