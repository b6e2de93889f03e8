// Pairs of overlapping boxes. A warp for each box of `a` searches the tree of `b` and counts. When
// the host has found room, the warp searches again, sorts what it finds, and writes it.
#include "candidates.cuh"
#include "tree.cuh"

constexpr u32 WARPS = THREADS / WARP;

// On a multiprocessor. The smaller the shape, the fewer registers a search needs.
constexpr u32 SEARCHING_BLOCKS = NEEDS_CLIPPING ? 2 : SHAPE_KIND == 0 ? 6 : 4;

// In a row with at most this many pairs, each finds its place by counting the lesser ones.
constexpr u32 TINY_ROW = 96;

// A row with more pairs than this is sorted in the results instead of in shared memory.
constexpr u32 SHORT_ROW = 512;

// Where a long row pairs with one box in this many, trying all takes less than sorting it.
constexpr u32 DENSE_ROW = 32;

// Zero at the start.
struct Tally {
    u32 inverted_bad_rows[2];
    u32 thousands;  // Of pairs, each row's rounded down.
};

// `PairReport` in cuda.rs.
struct PairReport {
    u64 count;
    u32 bad_rows[2];
    u32 faults[2];
};

// `PairJob` in cuda.rs. Without scores, a rank is a row. Only `b` has a tree.
struct PairJob {
    Job a, b;
    Array rows_a, rows_b, overlaps;
    Geometry geometry;
    double threshold;
    Tally* tally;
    u64* bands;  // For each `THREADS` rows, their pairs, and later those of all rows before them.
    u32* counts;
    PairReport* report;
};

// What `box_iou` gives.
DEVICE Shape::Real overlap_at(const PairJob& job, u32 row, u32 other) {
    const Shape *a = job.a.shapes + row, *b = job.b.shapes + other;
#if SHAPE_KIND == 1
    if (job.geometry.rounds_corners_to_f32()) {
        Census census = {};
        census.add<float>(job.a.boxes, row, job.geometry);
        census.add<float>(job.b.boxes, other, job.geometry);
        if (census.too_fine != 0) return job.geometry.round(a->overlap(*b, job.geometry));
        const auto narrow = [](const Shape& wide) {
            return Upright<float>{float(wide.x1), float(wide.y1), float(wide.x2), float(wide.y2)};
        };
        return narrow(*a).overlap(narrow(*b), job.geometry);
    }
#endif
    return NEEDS_CLIPPING ? clipped_overlap(a, b, job.geometry)
                          : Shape(*a).overlap(Shape(*b), job.geometry);
}

// Gives `visit` each row of `b` that makes a pair, with a number of its own, and counts them.
// Trying all finds them in order.
template <class Visit>
DEVICE u32 find_pairs(const PairJob& job, u32 row, bool tries_all, Visit visit) {
    __shared__ u32 slots[WARPS][FINDS_CAPACITY];
    Finds finds(slots[warp()]);
    TreeSearch search(job.b, Query(job.a, row), 0, job.b.count, {});
    u32 count = 0;
    for (u32 first = 0; tries_all ? first < job.b.count : search.fill(finds); first += WARP) {
        const u32 other = tries_all ? first + lane() : finds.pop();
        const bool is_pair = other < job.b.count && job.b.group_at(other) == job.a.group_at(row) &&
                             overlap_at(job, row, other) > Shape::Real(job.threshold);
        const u32 pairs = lanes_where(is_pair);
        if (is_pair) visit(count + lanes_before(pairs), other);
        count += __popc(pairs);
    }
    return count;
}

// A thread for each row of the longer side.
KERNEL(THREADS, 1) read_rows(PARAMETER PairJob job) {
    const u32 row = blockIdx.x * THREADS + threadIdx.x;
    if (row < job.a.count) {
        const Candidate candidate(job.a, row);
        candidate.store(job.a, row);
        if (candidate.state >= BAD_BOX) atomicMax(&job.tally->inverted_bad_rows[0], ~row);
    }
    if (row < job.b.count && job.b.states[row] >= BAD_BOX) {
        atomicMax(&job.tally->inverted_bad_rows[1], ~row);
    }
}

// A warp for each row of `a`. Once the pairs are too many for any GPU, the rest count nothing.
KERNEL(THREADS, SEARCHING_BLOCKS) count_pairs(PARAMETER PairJob job) {
    const u32 row = blockIdx.x * WARPS + warp();
    if (row >= job.a.count) return;
    if (lanes_where(load_relaxed(&job.tally->thousands) >= MOST_THOUSANDS)) return;
    const u32 count = find_pairs(job, row, false, [](u32, u32) {});
    if (lane() != 0) return;
    job.counts[row] = count;
    if (count > 0) atomicAdd(&job.bands[row / THREADS], u64(count));
    if (count >= 1000) atomicAdd(&job.tally->thousands, count / 1000);
}

// One block, in which each thread takes a stretch of the bands.
KERNEL(THREADS, 1) add_bands(PARAMETER PairJob job) {
    __shared__ u64 sums[THREADS];
    const u32 bands = (job.a.count - 1) / THREADS + 1, stretch = (bands - 1) / THREADS + 1;
    const u32 begin = threadIdx.x * stretch, end = min(begin + stretch, bands);
    u64 sum = 0;
    for (u32 band = begin; band < end; ++band) sum += job.bands[band];
    sums[threadIdx.x] = sum;
    __syncthreads();
    sum = 0;
    for (u32 thread = 0; thread < threadIdx.x; ++thread) sum += sums[thread];
    for (u32 band = begin; band < end; ++band) {
        const u64 own = job.bands[band];
        job.bands[band] = sum;
        sum += own;
    }
    if (threadIdx.x != THREADS - 1) return;
    const u32 bad_a = ~job.tally->inverted_bad_rows[0], bad_b = ~job.tally->inverted_bad_rows[1];
    const auto fault = [](const Job& side, u32 row) {
        return row == NONE ? 0 : side.states[row] - BAD_BOX;
    };
    *job.report = {sum, {bad_a, bad_b}, {fault(job.a, bad_a), fault(job.b, bad_b)}};
}

struct List {
    u32* first;
    i64 stride;

    DEVICE u32& operator[](u32 index) const { return first[index * stride]; }

    // A bitonic sort whose every exchange puts the lesser first, so that it takes any length.
    DEVICE void sort(u32 count) const {
        for (u32 half = 1; half < count; half *= 2) {
            for (u32 distance = half; distance > 0; distance /= 2) {
                __syncwarp();
                for (u32 pair = lane(); pair + (pair & -distance) < count; pair += WARP) {
                    const u32 low = pair + (pair & -distance);
                    const u32 high = low ^ (distance == half ? 2 * half - 1 : distance);
                    if (high >= count) continue;
                    const u32 a = (*this)[low], b = (*this)[high];
                    (*this)[low] = min(a, b);
                    (*this)[high] = max(a, b);
                }
            }
        }
        __syncwarp();
    }
};

template <class T>
DEVICE T* place_in(const Array& vector, u64 place) {
    return static_cast<T*>(vector.data) + i64(place) * vector.row_stride;
}

// A warp for each row of `a`.
KERNEL(THREADS, SEARCHING_BLOCKS) write_pairs(PARAMETER PairJob job) {
    __shared__ u32 short_rows[WARPS][SHORT_ROW];
    const u32 row = blockIdx.x * WARPS + warp();
    const u32 count = row < job.a.count ? job.counts[row] : 0;
    if (count == 0) return;
    u64 start = lane() == 0 ? job.bands[row / THREADS] : 0;
    for (u32 earlier = row / THREADS * THREADS + lane(); earlier < row; earlier += WARP) {
        start += job.counts[earlier];
    }
    start = warp_reduce(start, [](u64 a, u64 b) { return a + b; });

    u32* const in_results = reinterpret_cast<u32*>(place_in<i64>(job.rows_a, start));
    const List list = count <= SHORT_ROW ? List{short_rows[warp()], 1}
                                         : List{in_results, 2 * job.rows_a.row_stride};
    const bool tries_all = count > SHORT_ROW && count > job.b.count / DENSE_ROW;
    find_pairs(job, row, tries_all, [&](u32 index, u32 other) {
        if (index < count) list[index] = other;
    });
    list.sort(tries_all || count <= TINY_ROW ? 0 : count);
    for (u32 index = lane(); index < count; index += WARP) {
        const u32 other = list[index];
        const Shape::Real overlap = overlap_at(job, row, other);
        u64 place = start + index;
        if (count <= TINY_ROW) {
            u32 lesser = 0;
#pragma unroll 4
            for (u32 each = 0; each < count; ++each) lesser += short_rows[warp()][each] < other;
            place = start + lesser;
        }
        *place_in<i64>(job.rows_b, place) = other;
        if (job.geometry.rounds_to_f32) {
            *place_in<float>(job.overlaps, place) = overlap;
        } else {
            *place_in<double>(job.overlaps, place) = overlap;
        }
    }
    __syncwarp();
    for (u32 index = lane(); index < count; index += WARP) {
        *place_in<i64>(job.rows_a, start + index) = row;
    }
}
