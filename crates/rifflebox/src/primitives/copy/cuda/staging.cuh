// Moving runs of bytes through shared memory, with aligned 16-byte accesses at both ends.
//
// `stage_runs` copies the aligned vectors that cover each run of the source, so a byte has the same
// address modulo 16 in both memories. `write_runs` fills the aligned vectors inside each run of the
// target from wherever their bytes were staged, and then the few bytes before and after them.
#pragma once
#include "walk.cuh"

constexpr u32 VECTOR = 16;
constexpr u32 SECTOR = 32;

extern __shared__ uint4 staging_area[];

template <class T>
DEVICE T& staged(u32 offset) {
    return *reinterpret_cast<T*>(reinterpret_cast<u8*>(staging_area) + offset);
}

// How far an address is past a vector's start.
DEVICE u32 skew(const u8* address) {
    return u32(u64(address)) % VECTOR;
}

// Threads that share a loop.
struct Team {
    u32 member, size;
};

DEVICE Team whole_block() {
    return {threadIdx.x, THREADS};
}

// The bytes from an array's lowest to its highest: all that may be read.
struct Bounds {
    const u8 *low, *high;
};

struct SourceRun {
    const u8* data;
    u32 bytes;
    u32 offset;  // In the staging area, with the skew of `data`.
};

// How much the cache reads from memory at once. Lines pay if a neighbouring block wants the rest.
enum class Fetch { Sectors, Lines };

template <Fetch FETCH>
DEVICE void stage_vector(const u8* source, u32 offset, Bounds bounds) {
    if (source < bounds.low || source + VECTOR > bounds.high) {
#pragma unroll 1
        for (u32 i = 0; i < VECTOR; ++i) {
            const bool is_inside = source + i >= bounds.low && source + i < bounds.high;
            if (is_inside) staged<u8>(offset + i) = source[i];
        }
        return;
    }
#if __CUDA_ARCH__ >= 800
    const u32 target = __cvta_generic_to_shared(&staged<uint4>(offset));
    if constexpr (FETCH == Fetch::Lines) {
        asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;" ::"r"(target),
                     "l"(source));
    } else {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(target), "l"(source));
    }
#else
    staged<uint4>(offset) = *reinterpret_cast<const uint4*>(source);
#endif
}

// Starts to stage the runs `locate(0)` to `locate(runs - 1)`, each within `vectors` vectors. No
// two runs may share a vector of the staging area.
template <Fetch FETCH = Fetch::Sectors, class Locate>
DEVICE void stage_runs(Team team, u32 runs, SmallDivisor vectors, Bounds bounds, Locate locate) {
#pragma unroll 1
    for (u32 item = team.member; item < runs * vectors.value; item += team.size) {
        const u32 number = vectors.divide(item);
        const SourceRun run = locate(number);
        const i32 start = (item - number * vectors.value) * VECTOR - skew(run.data);
        if (start < i32(run.bytes))
            stage_vector<FETCH>(run.data + start, run.offset + start, bounds);
    }
}

DEVICE void finish_staging() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" : : : "memory");
#endif
    __syncthreads();
}

struct TargetRun {
    u8* data;
    u32 bytes;
    u32 origin;  // Tells the reader where the run's bytes are.

    // The whole, aligned grains of the run are from `head` to `tail`. The rest are its edges.
    DEVICE u32 head(u32 grain) const { return min(-u32(u64(data)) % grain, bytes); }
    DEVICE u32 tail(u32 grain) const { return bytes - (bytes - head(grain)) % grain; }
};

// Writes the runs `locate(0)` to `locate(runs - 1)`, whose grains fill at most `vectors` vectors.
// `reader` has `vector` and `unit`, of an origin and a byte.
template <class Unit, u32 GRAIN, class Locate, class Reader>
DEVICE void write_runs(Team team, u32 runs, SmallDivisor vectors, bool with_edges, Locate locate,
                       Reader reader) {
#pragma unroll 1
    for (u32 item = team.member; item < runs * vectors.value; item += team.size) {
        const u32 number = vectors.divide(item);
        const TargetRun run = locate(number);
        const u32 start = run.head(GRAIN) + (item - number * vectors.value) * VECTOR;
        if (start >= run.tail(GRAIN)) continue;
        __stwb(reinterpret_cast<uint4*>(run.data + start), reader.vector(run.origin, start));
    }

    constexpr u32 UNITS = GRAIN / sizeof(Unit);
    const u32 edge_units = with_edges ? runs * 2 * UNITS : 0;
#pragma unroll 1
    for (u32 item = team.member; UNITS > 1 && item < edge_units; item += team.size) {
        const TargetRun run = locate(item / (2 * UNITS));
        const bool is_head = item / UNITS % 2 == 0;
        const u32 start = (is_head ? 0 : run.tail(GRAIN)) + item % UNITS * sizeof(Unit);
        if (start >= (is_head ? run.head(GRAIN) : run.bytes)) continue;
        __stwb(reinterpret_cast<Unit*>(run.data + start), reader.unit(run.origin, start));
    }
}
