// Overlaps of pairs of boxes. The result is far larger than the input, so the aim is to write it
// at the speed of memory: a block prepares the boxes of one tile once, and then each warp writes
// a stretch of a row at a time.
#include "census.cuh"
#include "shape.cuh"
#include "warp_queue.cuh"

// `Job` in cuda.rs.
struct Job {
    Array a, b, out;
    Geometry geometry;
    u32 height;
    u32 width;  // Zero for aligned pairs.
};

DEVICE float not_a_number() {
    return __uint_as_float(0x7fc00000u);
}

// Pairs with a bad box are NaN: there is no waiting for the GPU, and so no way to report them.
DEVICE void store(const Job& job, u32 row, u32 column, bool is_good, Shape::Real overlap) {
    if (!is_good) overlap = not_a_number();
    if (SHAPE_KIND == 0 || job.geometry.rounds_to_f32) {
        job.out.at<float>(row, column) = overlap;
    } else {
        job.out.at<double>(row, column) = overlap;
    }
}

// Whether `f32` cannot hold the corners of a box. Its pairs are then worked in `f64`.
DEVICE bool is_too_fine(const Array& boxes, u32 row, const Geometry& geometry) {
    Census census = {};
    if (SHAPE_KIND == 0 && geometry.rounds_corners_to_f32())
        census.add<float>(boxes, row, geometry);
    return census.too_fine != 0;
}

// `other` is the row of `b`.
DEVICE void store_pair(const Job& job, u32 row, u32 column, u32 other) {
    Shape a, b;
    const bool is_good = a.read(job.a, row, job.geometry) & b.read(job.b, other, job.geometry);
    Shape::Real overlap = a.overlap(b, job.geometry);
#if SHAPE_KIND == 0
    if (is_too_fine(job.a, row, job.geometry) | is_too_fine(job.b, other, job.geometry)) {
        Upright<double> wide_a, wide_b;
        wide_a.read(job.a, row, job.geometry);
        wide_b.read(job.b, other, job.geometry);
        overlap = wide_a.overlap(wide_b, job.geometry);
    }
#endif
    store(job, row, column, is_good, overlap);
}

// A thread for each pair at a time: for aligned pairs, and for results too narrow for tiles.
KERNEL(TILE_COLUMNS, 1) pairs(PARAMETER Job job) {
    const u32 width = max(job.width, 1u);
    const u64 count = u64(job.height) * width, threads = u64(gridDim.x) * TILE_COLUMNS;
    for (u64 pair = u64(blockIdx.x) * TILE_COLUMNS + threadIdx.x; pair < count; pair += threads) {
        const u32 row = pair / width, column = pair % width;
        store_pair(job, row, column, job.width == 0 ? row : column);
    }
}

struct Tile {
    u32 first_row, first_column, rows;
};

struct TileRows {
    Shape shapes[TILE_ROWS];
    bool is_good[TILE_ROWS];
};

// Upright overlap is cheap enough to compute for every pair, if nothing is worked out twice.
template <class Upright, class Real = typename Upright::Real>
DEVICE void fill_directly(const Job& job, Tile tile, const TileRows& rows, const Upright& own,
                          bool is_good) {
    // `without_overlap` is zero, or NaN for a bad box.
    struct alignas(2 * sizeof(Real)) Row {
        Real area, without_overlap;
    };
    __shared__ Row known[TILE_ROWS];
    const Upright* shapes = rows.shapes;
    if (threadIdx.x < tile.rows) {
        known[threadIdx.x] = {shapes[threadIdx.x].area(job.geometry),
                              rows.is_good[threadIdx.x] ? 0 : not_a_number()};
    }
    __syncthreads();

    const u32 column = tile.first_column + threadIdx.x;
    if (column >= job.width) return;
    const Real area = own.area(job.geometry), own_fault = is_good ? 0 : not_a_number();
    Real* result = &job.out.at<Real>(tile.first_row, column);
#pragma unroll 8
    for (u32 row = 0; row < tile.rows; ++row, result += job.out.row_stride) {
        const Row other = known[row];
        const Real inter = shapes[row].intersection(own, job.geometry);
        *result = inter > 0 ? job.geometry.ratio(inter, other.area, area)
                            : other.without_overlap + own_fault;
    }
}

// Other shapes queue the few pairs whose bounds meet, so that all lanes are busy when they clip.
DEVICE void fill_screened(const Job& job, Tile tile, const TileRows& rows, const Shape& own,
                          bool is_good) {
    __shared__ Shape columns[TILE_COLUMNS];
    __shared__ Bounds row_bounds[TILE_ROWS];
    __shared__ u32 slots[TILE_COLUMNS / WARP][2 * WARP];
    columns[threadIdx.x] = own;
    if (threadIdx.x < tile.rows) {
        row_bounds[threadIdx.x] = rows.shapes[threadIdx.x].outline(job.geometry).bounds;
    }
    __syncthreads();

    const Bounds bounds = own.outline(job.geometry).bounds;
    const u32 column = tile.first_column + threadIdx.x;
    WarpQueue<2 * WARP> queue(slots[warp()]);
    for (u32 row = 0; row < tile.rows || queue.size() > 0;) {
        for (; row < tile.rows && queue.size() < WARP; ++row) {
            const bool meets = bounds.meets(row_bounds[row]);
            // Zeros go everywhere, as whole sectors write faster. `pop` orders the later stores.
            if (column < job.width) {
                store(job, tile.first_row + row, column, is_good & rows.is_good[row], 0);
            }
            queue.push_if(meets, row * TILE_COLUMNS + threadIdx.x);
        }
        const u32 pair = queue.pop();
        if (pair == NONE) continue;
        const u32 pair_row = pair / TILE_COLUMNS, pair_column = pair % TILE_COLUMNS;
        store(job, tile.first_row + pair_row, tile.first_column + pair_column, true,
              rows.shapes[pair_row].overlap(columns[pair_column], job.geometry));
    }
}

// A block for each tile, row by row, and a thread for each of its columns.
KERNEL(TILE_COLUMNS, SHAPE_KIND == 0 ? 4 : 3) tiles(PARAMETER Job job) {
    __shared__ TileRows rows;
    const u32 across = (job.width - 1) / TILE_COLUMNS + 1;
    const u32 first_row = blockIdx.x / across * TILE_ROWS;
    const Tile tile = {first_row, blockIdx.x % across * TILE_COLUMNS,
                       min(TILE_ROWS, job.height - first_row)};

    Shape own = Shape::empty();
    const u32 column = tile.first_column + threadIdx.x;
    const bool is_good = column < job.width && own.read(job.b, column, job.geometry);
    if (threadIdx.x < tile.rows) {
        Shape shape;
        rows.is_good[threadIdx.x] = shape.read(job.a, first_row + threadIdx.x, job.geometry);
        rows.shapes[threadIdx.x] = shape;
    }
#if SHAPE_KIND == 0
    const bool has_fine_box =
        (column < job.width && is_too_fine(job.b, column, job.geometry)) ||
        (threadIdx.x < tile.rows && is_too_fine(job.a, first_row + threadIdx.x, job.geometry));
    if (__syncthreads_or(has_fine_box)) {
#pragma unroll 1
        for (u32 row = 0; row < tile.rows && column < job.width; ++row) {
            store_pair(job, first_row + row, column, column);
        }
        return;
    }
#else
    __syncthreads();
#endif
#if SHAPE_KIND < 2
    fill_directly(job, tile, rows, own, is_good);
#else
    fill_screened(job, tile, rows, own, is_good);
#endif
}
