// A stable radix sort of positions by keys of several 32-bit words, in one launch.
//
// The work is a series of phases, each cut into parts. The first finds which bits of the keys vary.
// Then each digit that covers some of those, from the lowest, has a phase that counts its values
// in each part and a phase that moves the part's items to their places.
//
// Blocks draw the next part from a ticket, and wait until the phase before is done. Whatever a
// block waits for has a lower ticket and so is running: it doesn't matter how many blocks fit.
// Each row of the grid is a sort of its own.
#include "prelude.cuh"

constexpr u32 DIGIT_BITS = 8;
constexpr u32 DIGITS = 1 << DIGIT_BITS;
constexpr u32 WARPS = THREADS / WARP;
static_assert(THREADS % DIGITS == 0);

// Zero at the start.
struct Control {
    u32 tickets;
    u32 finished;
    u32 varying[MAX_WORDS];
};

struct Sort {
    const u32* words;  // [word_count][count], least significant first
    u32* order;
    u32* spare_order;
    u32* moved_words[2];
    u32* counts;  // [parts][DIGITS]
    Control* control;
    u32 word_count;
};

struct Job {
    Sort sorts[MAX_SORTS];
    u32 count;
    u32 part_len;
};

struct Part {
    u32 index, begin, end;
};

// One digit's way from the previous order to the next.
struct Pass {
    const u32* words;  // By place, or else by position when `gathers`.
    const u32* order;  // Null for the first pass, where place and position are the same.
    u32* next_words;
    u32* next_order;
    u32 shift;
    bool gathers;

    DEVICE u32 digit(u32 word) const { return word >> shift & (DIGITS - 1); }

    // Loads this warp's stretch of the tile at `tile`. Items past the part have position `NONE`.
    template <u32 ITEMS>
    DEVICE void load(u32 tile, u32 end, u32 (&keys)[ITEMS], u32 (&positions)[ITEMS]) const {
        const u32 first = tile + warp() * WARP * ITEMS + lane();
#pragma unroll
        for (u32 i = 0; i < ITEMS; ++i) {
            const u32 place = first + i * WARP;
            positions[i] = place >= end ? NONE : order ? __ldcg(order + place) : place;
            keys[i] = place < end && !gathers ? __ldcg(words + place) : NONE;
        }
        if (!gathers) return;
#pragma unroll
        for (u32 i = 0; i < ITEMS; ++i) {
            if (positions[i] != NONE) keys[i] = words[positions[i]];
        }
    }
};

struct Plan {
    Pass pass;
    u32 passes;
};

// Covers the varying bits with digits, and describes pass number `wanted` if there is one.
DEVICE Plan plan(const Sort& sort, u32 count, u32 wanted) {
    u32 passes = 0, word = 0, shift = 0;
    bool starts_word = false;
    for (u32 w = 0; w < sort.word_count; ++w) {
        const u32 varying = load_relaxed(&sort.control->varying[w]);
        for (u32 left = varying; left != 0; left &= ~((DIGITS - 1) << lowest_bit(left))) {
            if (passes++ != wanted) continue;
            word = w;
            shift = lowest_bit(left);
            starts_word = left == varying;
        }
    }
    // The last pass must end in `order` and the first `moved_words`.
    const bool ends_in_order = (passes - wanted) % 2 == 1;
    const u32* previous_order = ends_in_order ? sort.spare_order : sort.order;
    const Pass pass = {
        starts_word ? sort.words + u64(word) * count : sort.moved_words[ends_in_order],
        wanted == 0 ? nullptr : previous_order,
        sort.moved_words[!ends_in_order],
        ends_in_order ? sort.order : sort.spare_order,
        shift,
        starts_word && wanted > 0,
    };
    return {pass, passes};
}

DEVICE void find_varying_bits(const Sort& sort, u32 count, Part part) {
    for (u32 w = 0; w < sort.word_count; ++w) {
        const u32* words = sort.words + u64(w) * count;
        const u32 first = words[0];
        u32 varying = 0;
#pragma unroll 8
        for (u32 i = part.begin + threadIdx.x; i < part.end; i += THREADS) {
            varying |= words[i] ^ first;
        }
        varying = warp_reduce(varying, [](u32 a, u32 b) { return a | b; });
        if (lane() == 0 && varying != 0) atomicOr(&sort.control->varying[w], varying);
    }
}

template <u32 ITEMS>
DEVICE void count_digits(const Sort& sort, Pass pass, Part part) {
    __shared__ u32 counts[DIGITS];
    // Only a gather needs the positions here.
    if (!pass.gathers) pass.order = nullptr;
    if (threadIdx.x < DIGITS) counts[threadIdx.x] = 0;
    __syncthreads();
    for (u32 tile = part.begin; tile < part.end; tile += ITEMS * THREADS) {
        u32 keys[ITEMS], positions[ITEMS];
        pass.load(tile, part.end, keys, positions);
#pragma unroll
        for (u32 i = 0; i < ITEMS; ++i) {
            if (positions[i] != NONE) atomicAdd(&counts[pass.digit(keys[i])], 1);
        }
    }
    __syncthreads();
    if (threadIdx.x < DIGITS) sort.counts[part.index * DIGITS + threadIdx.x] = counts[threadIdx.x];
}

// The sum of `value` over the threads before this one, for the first `DIGITS` threads.
DEVICE u32 sum_over_lower_digits(u32 value) {
    __shared__ u32 warp_totals[WARPS];
    const u32 running = warp_running_sum(value);
    if (lane() == WARP - 1) warp_totals[warp()] = running;
    __syncthreads();
    const u32 earlier = warp_sum(lane() < warp() ? warp_totals[lane()] : 0);
    __syncthreads();
    return earlier + running - value;
}

// For the first `DIGITS` threads: where this part's items with the thread's digit start.
DEVICE u32 first_place_of_digit(const Sort& sort, Part part) {
    constexpr u32 SHARES = THREADS / DIGITS;
    __shared__ uint2 sums[SHARES][DIGITS];
    const u32 digit = threadIdx.x % DIGITS, share = threadIdx.x / DIGITS;
    u32 total = 0, before = 0;
#pragma unroll 16
    for (u32 other = share; other < gridDim.x; other += SHARES) {
        const u32 count = __ldcg(sort.counts + other * DIGITS + digit);
        total += count;
        before += other < part.index ? count : 0;
    }
    sums[share][digit] = {total, before};
    __syncthreads();
    total = before = 0;
#pragma unroll
    for (u32 other = 0; other < SHARES; ++other) {
        total += sums[other][digit].x;
        before += sums[other][digit].y;
    }
    return sum_over_lower_digits(total) + before;
}

DEVICE u32 lanes_with_same_digit(u32 digit) {
    u32 lanes = ALL_LANES;
#pragma unroll
    for (u32 bit = 0; bit < DIGIT_BITS; ++bit) {
        const bool is_set = digit >> bit & 1;
        lanes &= lanes_where(is_set) ^ (is_set ? 0 : ALL_LANES);
    }
    return lanes;
}

// Each tile is first sorted in shared memory, so that its writes come in runs. Items past the end
// have the highest digit, and so stay last.
template <u32 TILE>
DEVICE void move_items(const Sort& sort, const Pass& pass, Part part) {
    constexpr u32 ITEMS = TILE / THREADS;
    __shared__ u16 warp_counts[WARPS][DIGITS];
    __shared__ u32 tile_to_place[DIGITS];
    __shared__ uint2 sorted[TILE];

    u32 keys[ITEMS], positions[ITEMS];
    pass.load(part.begin, part.end, keys, positions);
    u32 next_place = first_place_of_digit(sort, part);
    for (u32 tile = part.begin; tile < part.end; tile += TILE) {
        u16* counts = warp_counts[warp()];
        for (u32 digit = lane(); digit < DIGITS; digit += WARP) counts[digit] = 0;
        __syncwarp();
        u32 ranks[ITEMS];
#pragma unroll
        for (u32 i = 0; i < ITEMS; ++i) {
            const u32 digit = positions[i] == NONE ? DIGITS - 1 : pass.digit(keys[i]);
            const u32 peers = lanes_with_same_digit(digit);
            const u32 earlier = counts[digit];
            ranks[i] = earlier + lanes_before(peers);
            __syncwarp();
            if (ranks[i] == earlier) counts[digit] = earlier + __popc(peers);
            __syncwarp();
        }
        __syncthreads();

        const bool has_digit = threadIdx.x < DIGITS;
        u32 in_tile = 0;
        if (has_digit) {
            for (u32 w = 0; w < WARPS; ++w) in_tile += warp_counts[w][threadIdx.x];
        }
        u32 slot = sum_over_lower_digits(in_tile);
        if (has_digit) {
            tile_to_place[threadIdx.x] = next_place - slot;
            next_place += in_tile;
            for (u32 w = 0; w < WARPS; ++w) {
                const u32 count = warp_counts[w][threadIdx.x];
                warp_counts[w][threadIdx.x] = slot;
                slot += count;
            }
        }
        __syncthreads();

#pragma unroll
        for (u32 i = 0; i < ITEMS; ++i) {
            if (positions[i] == NONE) continue;
            sorted[counts[pass.digit(keys[i])] + ranks[i]] = {keys[i], positions[i]};
        }
        pass.load(tile + TILE, part.end, keys, positions);
        __syncthreads();
#pragma unroll
        for (u32 i = 0; i < ITEMS; ++i) {
            const u32 slot = threadIdx.x + i * THREADS;
            if (tile + slot >= part.end) break;
            const uint2 item = sorted[slot];
            const u32 place = tile_to_place[pass.digit(item.x)] + slot;
            pass.next_words[place] = item.x;
            pass.next_order[place] = item.y;
        }
    }
}

// The grid has a column for each part.
template <u32 TILE>
DEVICE void sort_by_tiles(const Job& job) {
    __shared__ u32 ticket;
    __shared__ Plan planned;
    const Sort& sort = job.sorts[blockIdx.y];
    Control& control = *sort.control;
    const u32 parts = gridDim.x;
    const auto wait_for_phases = [&](u32 phases) {
        while (load_acquire(&control.finished) < phases * parts) {
        }
    };

    while (true) {
        if (threadIdx.x == 0) {
            ticket = atomicAdd(&control.tickets, 1);
            const u32 phase = ticket / parts;
            if (phase > 0) {
                wait_for_phases(1);
                planned = plan(sort, job.count, (phase - 1) / 2);
                if (phase <= 2 * planned.passes) wait_for_phases(phase);
            }
        }
        __syncthreads();
        const u32 phase = ticket / parts, index = ticket % parts, begin = index * job.part_len;
        const Part part = {index, begin, min(begin + job.part_len, job.count)};

        if (phase == 0) {
            find_varying_bits(sort, job.count, part);
        } else if (phase == 1 && planned.passes == 0) {
            for (u32 i = part.begin + threadIdx.x; i < part.end; i += THREADS) {
                sort.order[i] = i;
                sort.moved_words[0][i] = sort.words[i];
            }
        } else if (phase > 2 * planned.passes) {
            return;
        } else if (phase % 2 == 1) {
            count_digits<TILE / THREADS>(sort, planned.pass, part);
        } else {
            move_items<TILE>(sort, planned.pass, part);
        }

        __syncthreads();
        if (threadIdx.x == 0) {
            __threadfence();
            atomicAdd(&control.finished, 1);
        }
    }
}

KERNEL(THREADS, 2) radix_sort(PARAMETER Job job) {
    sort_by_tiles<SHORT_TILE>(job);
}

KERNEL(THREADS, 2) radix_sort_long(PARAMETER Job job) {
    sort_by_tiles<LONG_TILE>(job);
}
