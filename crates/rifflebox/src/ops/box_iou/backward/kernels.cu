// The gradients of overlaps. A block takes a few boxes of one array and a run of the other's. Each
// warp queues the pairs of its boxes whose bounds meet, so that all lanes are busy when they clip,
// and adds their terms in the queue's order. A second kernel adds up the runs of each box.
#include "slopes.cuh"
#include "warp_queue.cuh"

// `a` or `b`.
struct Side {
    Array boxes;
    BoxWriter out;
    double* sums;  // [runs of the other side][count][COLUMNS]
    u32 count;
};

// `Job` in cuda.rs.
struct Job {
    Side sides[2];
    Array grad;
    Geometry geometry;
    u32 tiles_of_a;
};

constexpr u32 WARPS = RUN / WARP;

DEVICE double weight_at(const Job& job, u32 row, u32 column) {
    double weight[1];
    job.grad.load_numbers(
        weight, [&](u32) { return row * job.grad.row_stride + column * job.grad.column_stride; });
    return weight[0];
}

// What a pair adds to the sum of `own`. Adding to zero turns -0 into +0, as a sum does.
DEVICE Slopes term(const Job& job, const Shape& own, const Shape& other, bool exists, Rates rates,
                   double weight) {
    Slopes slopes = {};
    if (!exists || weight == 0) return slopes;
    slopes = slopes_of(own, other, rates, job.geometry);
#pragma unroll
    for (u32 column = 0; column < COLUMNS; ++column) slopes[column] = 0.0 + weight * slopes[column];
    return slopes;
}

// A bad box gets NaN: there is no waiting for the GPU, and so no way to report it.
DEVICE void write(const Job& job, const Side& side, u32 row, const Shape& shape, bool is_good,
                  Slopes sum) {
    sum = by_numbers(shape, sum, Slopes::of(side.boxes, row), job.geometry);
#pragma unroll
    for (u32 column = 0; column < COLUMNS; ++column) {
        if (!is_good) sum[column] = __uint_as_float(0x7fc00000u);
    }
    side.out.write(row, sum);
}

// A thread for each pair.
KERNEL(RUN, 1) aligned(PARAMETER Job job) {
    const u32 row = blockIdx.x * RUN + threadIdx.x;
    if (row >= job.sides[0].count) return;
    Shape a, b;
    const bool is_a_good = a.read(job.sides[0].boxes, row, job.geometry);
    const bool is_b_good = b.read(job.sides[1].boxes, row, job.geometry);
    const PairRates rates = rates_of(a, b, job.geometry);
    const double weight = weight_at(job, row, 0);
#pragma unroll 1
    for (u32 side = 0; side < 2; ++side) {
        if (!job.sides[side].out.exists()) continue;
        const Shape own = side ? b : a, other = side ? a : b;
        write(job, job.sides[side], row, own, side ? is_b_good : is_a_good,
              term(job, own, other, rates.exist, side ? rates.b : rates.a, weight));
    }
}

// A block for each `TILE_BOXES` of `a` and run of `b`, and then the same with the two exchanged.
KERNEL(RUN, SHAPE_KIND == 3 ? 2 : 3) add_runs(PARAMETER Job job) {
    // The run comes first, and then the block's own boxes.
    __shared__ Shape shapes[RUN + TILE_BOXES];
    __shared__ Bounds bounds[RUN + TILE_BOXES];
    __shared__ u32 slots[WARPS][2 * WARP];
    __shared__ double terms[WARPS][COLUMNS][WARP + 1];

    const bool is_b = blockIdx.x >= job.tiles_of_a;
    const Side &side = job.sides[is_b], &others = job.sides[!is_b];
    const u32 tile = blockIdx.x - (is_b ? job.tiles_of_a : 0);
    const u32 tiles_in_run = (side.count - 1) / TILE_BOXES + 1, run = tile / tiles_in_run;
    const u32 first_box = tile % tiles_in_run * TILE_BOXES, first_other = run * RUN;
#pragma unroll 1
    for (u32 slot = threadIdx.x; slot < RUN + TILE_BOXES; slot += RUN) {
        const Side& from = slot < RUN ? others : side;
        const u32 row = slot < RUN ? first_other + slot : first_box + slot - RUN;
        Shape shape = Shape::empty();
        if (row < from.count) shape.read(from.boxes, row, job.geometry);
        shapes[slot] = shape;
        bounds[slot] = shape.outline(job.geometry).bounds;
    }
    __syncthreads();

    // A pair is numbered by its box in the tile, times `RUN`, plus its place in the run.
    constexpr u32 SHARE = TILE_BOXES / WARPS;
    const u32 begin = warp() * SHARE, end = min(begin + SHARE, side.count - first_box);
    // A lane keeps one column of the sum of one box.
    constexpr u32 LANES_PER_BOX = WARP / SHARE;
    static_assert(LANES_PER_BOX >= COLUMNS);
    const u32 own_box = begin + lane() / LANES_PER_BOX, own_column = lane() % LANES_PER_BOX;
    double sum = 0;

    WarpQueue<2 * WARP> queue(slots[warp()]);
    for (u32 next = begin * RUN; next < end * RUN || queue.size() > 0;) {
        for (; next < end * RUN && queue.size() < WARP; next += WARP) {
            queue.push_if(bounds[RUN + next / RUN].meets(bounds[next % RUN + lane()]),
                          next + lane());
        }
        const u32 pair = queue.pop();
        if (pair != NONE) {
            const u32 own = RUN + pair / RUN, other = pair % RUN;
            const u32 own_row = first_box + pair / RUN, other_row = first_other + other;
            const double weight =
                weight_at(job, is_b ? other_row : own_row, is_b ? own_row : other_row);
            const PairRates rates =
                rates_of(shapes[is_b ? other : own], shapes[is_b ? own : other], job.geometry);
            const Slopes found = term(job, shapes[own], shapes[other], rates.exist,
                                      is_b ? rates.b : rates.a, weight);
#pragma unroll
            for (u32 column = 0; column < COLUMNS; ++column) {
                terms[warp()][column][lane()] = found[column];
            }
        }
        __syncwarp();
        // The pairs of one box lie side by side.
        u32 places = 0;
#pragma unroll
        for (u32 box = 0; box < SHARE; ++box) {
            const u32 of_box = lanes_where(pair / RUN == begin + box);
            if (begin + box == own_box) places = of_box;
        }
        const double* column = terms[warp()][own_column % COLUMNS];
        const u32 first = lowest_bit(places), count = __popc(places);
#pragma unroll 4
        for (u32 place = 0; place < count; ++place) sum += column[first + place];
    }
    if (own_box < end && own_column < COLUMNS) {
        side.sums[(u64(run) * side.count + first_box + own_box) * COLUMNS + own_column] = sum;
    }
}

// A thread for each box, and a row of blocks for each side.
KERNEL(RUN, 1) add_sums(PARAMETER Job job) {
    const Side& side = job.sides[blockIdx.y];
    const u32 row = blockIdx.x * RUN + threadIdx.x;
    if (row >= side.count || !side.out.exists()) return;
    const u32 runs = (job.sides[1 - blockIdx.y].count - 1) / RUN + 1;
    Slopes sum = {};
#pragma unroll 4
    for (u32 run = 0; run < runs; ++run) {
        const double* part = side.sums + (u64(run) * side.count + row) * COLUMNS;
#pragma unroll
        for (u32 column = 0; column < COLUMNS; ++column) sum[column] += part[column];
    }
    Shape shape;
    const bool is_good = shape.read(side.boxes, row, job.geometry);
    write(job, side, row, shape, is_good, sum);
}
