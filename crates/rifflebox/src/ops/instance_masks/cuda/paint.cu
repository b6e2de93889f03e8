// Painting the windows, into frames that have been cleared or into crops.
//
// A window is cut into tiles, which the blocks of its object take in turn: blockIdx.x is the
// object, and blockIdx.y the first tile. A block sums the cells under its tile into shared memory,
// a thread to a cell. Then each thread blends four of those sums for each of its pixels.
#include "job.cuh"

static_assert(THREADS % TILE_WIDTH == 0 && THREADS >= TILE_WIDTH + TILE_HEIGHT);

// The loads of this many prototypes overlap.
constexpr u32 BATCH = 16;

DEVICE float load_as_float(const Array& array, i64 offset) {
    const auto offset_of = [&](u32) { return offset; };
    if (array.dtype >= DType::F16) {
        double value[1];
        array.load_floats(value, offset_of);
        return float(value[0]);
    }
    float value[1];
    array.load_integers(value, offset_of);
    return value[0];
}

DEVICE float weighted_sum(const Job& job, u32 object, u32 row, u32 column) {
    const i64 cell = row * job.prototype_strides[1] + column * job.prototype_strides[2];
    const auto value_at = [&](u32 channel) { return cell + channel * job.prototype_strides[0]; };
    const auto weight_at = [&](u32 channel) {
        return object * job.weights.row_stride + channel * job.weights.column_stride;
    };
    float sum = 0.0f;
    u32 channel = 0;
    if (job.prototypes.has_narrow_floats() && job.weights.has_narrow_floats()) {
        for (; channel + BATCH <= job.channels; channel += BATCH) {
            float values[BATCH], weights[BATCH];
            job.prototypes.load_narrow_floats(values, [&](u32 i) { return value_at(channel + i); });
            job.weights.load_narrow_floats(weights, [&](u32 i) { return weight_at(channel + i); });
#pragma unroll
            for (u32 i = 0; i < BATCH; ++i) sum += weights[i] * values[i];
        }
    }
#pragma unroll 1
    for (; channel < job.channels; ++channel) {
        const float weight = load_as_float(job.weights, weight_at(channel));
        sum += weight * load_as_float(job.prototypes, value_at(channel));
    }
    return sum;
}

// The cells that a tile needs along one axis, each in a slot of shared memory. Usually they are a
// range. Where pixels are so large that they skip cells, each pixel has two slots of its own.
// Either way there are at most two slots to a pixel.
class Slots {
  public:
    DEVICE Slots(const Tap* taps, u32 pixels) : taps(taps), first(taps[0].low) {
        const u32 cells = taps[pixels - 1].high - first + 1;
        is_range = cells <= 2 * pixels;
        count = min(cells, 2 * pixels);
    }

    DEVICE u32 size() const { return count; }

    DEVICE u32 cell(u32 slot) const {
        if (is_range) return first + slot;
        return slot % 2 == 0 ? taps[slot / 2].low : taps[slot / 2].high;
    }

    // A pixel's tap, with slots in the place of cells.
    DEVICE Tap tap(u32 pixel) const {
        const Tap cells = taps[pixel];
        if (is_range) return {cells.low - first, cells.high - first, cells.share};
        return {2 * pixel, 2 * pixel + 1, cells.share};
    }

  private:
    const Tap* taps;
    u32 first;
    u32 count;
    bool is_range;
};

// Where pixels go. The steps are in bytes.
struct Canvas {
    u8* start;
    i64 row_step;
    i64 column_step;

    DEVICE Canvas starting_at(u32 row, u32 column) const {
        return {start + (row * row_step + column * column_step), row_step, column_step};
    }
};

// All threads of the block call it. The tile is not empty, and begins at the start of the canvas.
DEVICE void paint_tile(const Job& job, u32 object, Window tile, Canvas canvas) {
    __shared__ Tap column_taps[TILE_WIDTH], row_taps[TILE_HEIGHT];
    __shared__ float sums[2 * TILE_HEIGHT * 2 * TILE_WIDTH];

    if (threadIdx.x < tile.width) {
        column_taps[threadIdx.x] = job.across.tap(tile.left + threadIdx.x);
    } else if (threadIdx.x - tile.width < tile.height) {
        const u32 row = threadIdx.x - tile.width;
        row_taps[row] = job.down.tap(tile.top + row);
    }
    __syncthreads();

    const Slots columns(column_taps, tile.width), rows(row_taps, tile.height);
    const u32 pitch = columns.size();
    for (u32 slot = threadIdx.x; slot < rows.size() * pitch; slot += THREADS) {
        sums[slot] = weighted_sum(job, object, rows.cell(slot / pitch), columns.cell(slot % pitch));
    }
    __syncthreads();

    const u32 column = threadIdx.x % TILE_WIDTH;
    if (column < tile.width) {
        const Tap across = columns.tap(column);
        const auto stretched = [&](u32 slot) {
            const float* row = sums + slot * pitch;
            return blend(row[across.low], row[across.high], across.share);
        };
        for (u32 row = threadIdx.x / TILE_WIDTH; row < tile.height; row += THREADS / TILE_WIDTH) {
            const Tap down = rows.tap(row);
            const float logit = blend(stretched(down.low), stretched(down.high), down.share);
            *canvas.starting_at(row, column).start = logit > job.threshold;
        }
    }
    // The next tile overwrites the taps and the sums.
    __syncthreads();
}

KERNEL(THREADS, 4) paint(PARAMETER Job job) {
    const u32 object = blockIdx.x;
    const Window window = job.window(object);
    const u32 tiles_across = (window.width + TILE_WIDTH - 1) / TILE_WIDTH;
    const u64 tiles = u64(tiles_across) * ((window.height + TILE_HEIGHT - 1) / TILE_HEIGHT);
    if (blockIdx.y >= tiles) return;

    const i64 step = job.pixel_steps[2];
    Canvas canvas;
    if (job.offsets.data) {
        const u64 offset = job.offsets.at<i64>(object);
        if (offset + window.area() > job.room) return;
        canvas = {job.pixels + i64(offset) * step, window.width * step, step};
    } else {
        const Canvas frame = {job.pixels + object * job.pixel_steps[0], job.pixel_steps[1], step};
        canvas = frame.starting_at(window.top, window.left);
    }

    for (u64 number = blockIdx.y; number < tiles; number += gridDim.y) {
        const u32 left = u32(number % tiles_across) * TILE_WIDTH;
        const u32 top = u32(number / tiles_across) * TILE_HEIGHT;
        const Window tile = {window.left + left, window.top + top,
                             min(TILE_WIDTH, window.width - left),
                             min(TILE_HEIGHT, window.height - top)};
        paint_tile(job, object, tile, canvas.starting_at(top, left));
    }
}
