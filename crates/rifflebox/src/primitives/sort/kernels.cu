// A stable radix sort of positions by keys of several 32-bit words, in one launch.
//
// The first phase counts the values of every digit. Then each digit that varies, from the lowest,
// has a pass that moves the items, a tile at a time. A tile learns where its items go by looking
// back at the notes of the tiles before it (Onesweep: Adinets and Merrill, 2022).
//
// Blocks draw tiles from a ticket. Whatever a block waits for has a lower ticket and so is running:
// it doesn't matter how many blocks fit. Keys may lie in segments that are sorted apart: no tile
// crosses from one to the next.
#include "prelude.cuh"

constexpr u32 DIGIT_BITS = 8;
constexpr u32 VALUES = 1 << DIGIT_BITS;
constexpr u32 DIGITS_PER_WORD = 32 / DIGIT_BITS;

// A note is zero until its tile has counted. Then it is one more than that count, and at last
// this bit and the place after the tile's items.
constexpr u32 PLACED = 1u << 31;

// Zero at the start.
struct Control {
    u32 tickets;
    u32 finished;
    u32 varying;        // A bit for each digit.
    u32 histograms[1];  // [segment][digit][VALUES]
};

struct Sort {
    const u32* words;  // [word_count][count], least significant first
    u32 *order, *sorted_words, *places;
    uint2* moved[2];  // Words with their positions. The second overlaps the lowest of `words`.
    u32* notes;       // [2][tiles][VALUES]. Each pass clears those of the next.
    Control* control;
    u32 word_count;
};

struct Job {
    Sort sorts[MAX_SORTS];
    u32 sort_count;
    u32 count;
    u32 tiles;
    u32 segment_len;
    u32 tiles_per_segment;
};

struct Tile {
    u32 index, segment, in_segment, begin, len;

    DEVICE Tile(const Job& job, u32 index, u32 most) : index(index) {
        segment = job.tiles == job.tiles_per_segment ? 0 : index / job.tiles_per_segment;
        in_segment = index - segment * job.tiles_per_segment;
        begin = segment * job.segment_len + in_segment * most;
        len = min(most, job.segment_len - in_segment * most);
    }
};

DEVICE u32* histograms_of(const Sort& sort, u32 segment) {
    return sort.control->histograms + u64(segment) * sort.word_count * DIGITS_PER_WORD * VALUES;
}

DEVICE u32* notes_of(const Job& job, const Sort& sort, u32 pass, u32 tile) {
    return sort.notes + (u64(pass % 2) * job.tiles + tile) * VALUES + threadIdx.x;
}

struct Pass {
    u32 number, digit;
    bool starts_word, is_last;

    // `varying` has more than `number` bits.
    DEVICE static Pass of(u32 varying, u32 number) {
        u32 left = varying, previous = NONE;
        for (u32 skipped = 0; skipped < number; ++skipped, left &= left - 1) {
            previous = lowest_bit(left);
        }
        const u32 digit = lowest_bit(left);
        return {number, digit, previous / DIGITS_PER_WORD != digit / DIGITS_PER_WORD,
                __popc(left) == 1};
    }

    DEVICE u32 value_in(u32 word) const {
        return __byte_perm(word, 0, 0x4440 | digit % DIGITS_PER_WORD);
    }
};

DEVICE u32 lanes_with_same_value(u32 value) {
    u32 differing = 0;
#pragma unroll
    for (u32 bit = 0; bit < DIGIT_BITS; ++bit) {
        const i32 moved = value << (31 - bit);
        differing |= lanes_where(moved < 0) ^ (moved >> 31);
    }
    return ~differing;
}

// Adds up the notes from `own` back to the nearest that has a place. Several are read at once.
template <u32 AT_ONCE>
DEVICE u32 look_back(const u32* own, u32 earlier_tiles) {
    for (u32 sum = 0, distance = 1;;) {
        u32 notes[AT_ONCE];
#pragma unroll
        for (u32 i = 0; i < AT_ONCE; ++i) {
            notes[i] = load_relaxed(own - u64(min(distance + i, earlier_tiles)) * VALUES);
        }
#pragma unroll
        for (const u32 note : notes) {
            if (note & PLACED) return sum + (note - PLACED);
            if (note == 0) break;
            sum += note - 1;
            ++distance;
        }
    }
}

// A thread has `ITEMS` of a tile, which reads `LOOKS` notes at once.
template <u32 ITEMS, u32 LOOKS>
class Sorter {
  public:
    DEVICE Sorter(const Job& job) : job(job), sort(job.sorts[blockIdx.x % job.sort_count]) {}

    DEVICE void run() {
        __shared__ u32 ticket, varying;
        Control& control = *sort.control;
        u32 phase = 0, segment = NONE, unreported = 0;
        const auto report = [&] {
            if (segment != NONE) add_histograms(segment);
            __syncthreads();
            if (threadIdx.x == 0 && unreported > 0) {
                __threadfence();
                atomicAdd(&control.finished, unreported);
            }
            unreported = 0, segment = NONE;
        };

        while (true) {
            if (!has_drawn) draw();
            if (threadIdx.x == 0) ticket = next_ticket;
            has_drawn = false;
            __syncthreads();
            const u32 drawn = ticket;
            if (drawn >= (phase + 1) * job.tiles) {
                report();
                if (threadIdx.x == 0) {
                    if (phase == 0) wait_for_phases(1);
                    // Equal keys need a pass too, which writes the results.
                    varying = max(load_relaxed(&control.varying), 1);
                    if (drawn / job.tiles <= __popc(varying)) wait_for_phases(drawn / job.tiles);
                }
                __syncthreads();
                phase = drawn / job.tiles;
                if (phase > __popc(varying)) return;
            }
            const Tile tile(job, drawn - phase * job.tiles, TILE);
            if (phase > 0) {
                move_items(tile, Pass::of(varying, phase - 1));
            } else {
                if (tile.segment != segment) start_histograms(segment);
                segment = tile.segment;
                draw();
                count_values(tile);
            }
            ++unreported;
            // A report costs a fence, so it waits for the end of the phase unless that is certain.
            is_one_wave() ? report() : __syncthreads();
        }
    }

  private:
    static constexpr u32 TILE = THREADS * ITEMS, WARPS = THREADS / WARP;
    static_assert(THREADS >= VALUES && 2 * TILE >= MAX_WORDS * DIGITS_PER_WORD * VALUES);

    // A tile in its sorted order. In the first phase, the block's histograms.
    DEVICE static uint2* staged() {
        __shared__ __align__(16) uint2 items[TILE];
        return items;
    }

    DEVICE static u32* histograms() { return reinterpret_cast<u32*>(staged()); }

    DEVICE bool is_one_wave() const { return job.tiles * job.sort_count <= gridDim.x; }

    // A block may draw its next ticket early, once nothing is left for it to wait for.
    DEVICE void draw() {
        if (threadIdx.x == 0) next_ticket = atomicAdd(&sort.control->tickets, 1);
        has_drawn = true;
    }

    DEVICE u32 histogram_words() const { return sort.word_count * DIGITS_PER_WORD * VALUES; }

    DEVICE void wait_for_phases(u32 phases) const {
        while (load_acquire(&sort.control->finished) < phases * job.tiles) {
        }
    }

    DEVICE void start_histograms(u32 previous_segment) const {
        if (previous_segment != NONE) add_histograms(previous_segment);
        for (u32 i = threadIdx.x; i < histogram_words(); i += THREADS) histograms()[i] = 0;
        __syncthreads();
    }

    // A digit varies if any key has a value other than that of the segment's first.
    DEVICE void add_histograms(u32 segment) const {
        __syncthreads();
        u32 varying = 0;
        for (u32 i = threadIdx.x; i < histogram_words(); i += THREADS) {
            const u32 count = histograms()[i], digit = i / VALUES;
            if (count == 0) continue;
            atomicAdd(histograms_of(sort, segment) + i, count);
            const u32 first = words_of(digit)[segment * job.segment_len];
            varying |= u32(Pass{0, digit}.value_in(first) != i % VALUES) << digit;
        }
        varying = warp_reduce(varying, [](u32 a, u32 b) { return a | b; });
        if (lane() == 0 && varying != 0) atomicOr(&sort.control->varying, varying);
    }

    DEVICE const u32* words_of(u32 digit) const {
        return sort.words + u64(digit / DIGITS_PER_WORD) * job.count;
    }

    DEVICE void count_values(const Tile& tile) const {
        if (threadIdx.x < VALUES) *notes_of(job, sort, 0, tile.index) = 0;
        for (u32 lowest = 0; lowest < sort.word_count * DIGITS_PER_WORD;
             lowest += DIGITS_PER_WORD) {
            const u32* const words = words_of(lowest) + tile.begin;
            u32 keys[ITEMS];
#pragma unroll
            for (u32 i = 0; i < ITEMS; ++i) {
                keys[i] = words[min(threadIdx.x + i * THREADS, tile.len - 1)];
            }
#pragma unroll
            for (u32 i = 0; i < ITEMS; ++i) {
                if (threadIdx.x + i * THREADS >= tile.len) break;
#pragma unroll
                for (u32 digit = 0; digit < DIGITS_PER_WORD; ++digit) {
                    const u32 value = Pass{0, digit}.value_in(keys[i]);
                    atomicAdd(histograms() + (lowest + digit) * VALUES + value, 1);
                }
            }
        }
    }

    // Loads this warp's stretch of the tile. Items past its end get the highest key, and stay last.
    DEVICE void load(const Tile& tile, const Pass& pass, uint2 (&items)[ITEMS]) const {
        const u32 offset = warp() * WARP * ITEMS + lane(), first = tile.begin + offset;
        const u32 left = max(tile.len, offset) - offset;
        if (pass.number == 0) {
#pragma unroll
            for (u32 i = 0; i < ITEMS; ++i) items[i] = {NONE, first + i * WARP};
        } else {
            const uint2* const moved = sort.moved[(pass.number - 1) % 2] + first;
#pragma unroll
            for (u32 i = 0; i < ITEMS; ++i) {
                items[i] = i * WARP < left ? __ldcg(moved + i * WARP) : uint2{NONE, 0};
            }
        }
        if (!pass.starts_word) return;
        const u32* const words = words_of(pass.digit);
#pragma unroll
        for (u32 i = 0; i < ITEMS; ++i) {
            if (i * WARP < left) items[i].x = __ldcg(words + items[i].y);
        }
    }

    // The tile is first sorted in shared memory, so that its writes come in runs.
    DEVICE void move_items(const Tile& tile, const Pass& pass) {
        // A warp's count of each value, and then its first slot for it.
        __shared__ __align__(16) u16 warp_counts[WARPS][VALUES];
        __shared__ u32 slot_to_place[VALUES];
        static_assert(sizeof(warp_counts[0]) == WARP * sizeof(uint4));
        u16* const counts = warp_counts[warp()];
        const bool has_value = threadIdx.x < VALUES;

        uint2 items[ITEMS];
        load(tile, pass, items);
        u32 place = 0;
        if (tile.in_segment == 0) {
            const u32* histogram = histograms_of(sort, tile.segment) + pass.digit * VALUES;
            u32 begin = tile.begin;
            place = sum_before(has_value ? __ldcg(histogram + threadIdx.x) : 0, begin);
        }
        reinterpret_cast<uint4*>(counts)[lane()] = {};
        __syncwarp();
        u32 ranks[ITEMS / 2] = {};  // Two to a register.
#pragma unroll
        for (u32 i = 0; i < ITEMS; ++i) {
            const u32 value = pass.value_in(items[i].x), peers = lanes_with_same_value(value);
            const u32 rank = counts[value] + lanes_before(peers);
            __syncwarp();
            if (peers >> lane() == 1) counts[value] = rank + 1;
            __syncwarp();
            ranks[i / 2] |= rank << i % 2 * 16;
        }
        __syncthreads();

        u32* const note = notes_of(job, sort, pass.number, tile.index);
        u32 count = 0, slots = 0;
        if (has_value) {
#pragma unroll
            for (u32 w = 0; w < WARPS; ++w) count += warp_counts[w][threadIdx.x];
            store_relaxed(note, tile.in_segment == 0 ? PLACED | (place + count) : count + 1);
            *notes_of(job, sort, pass.number + 1, tile.index) = 0;
        }
        const u32 first_slot = sum_before(count, slots);
        if (has_value) {
            u32 slot = first_slot;
#pragma unroll
            for (u32 w = 0; w < WARPS; ++w) {
                const u32 in_warp = warp_counts[w][threadIdx.x];
                warp_counts[w][threadIdx.x] = slot;
                slot += in_warp;
            }
        }
        __syncthreads();

#pragma unroll
        for (u32 i = 0; i < ITEMS; ++i) {
            const u32 rank = ranks[i / 2] >> i % 2 * 16 & 0xffff;
            staged()[counts[pass.value_in(items[i].x)] + rank] = items[i];
        }
        if (has_value) {
            if (tile.in_segment > 0) {
                place = look_back<LOOKS>(note, tile.in_segment);
                store_relaxed(note, PLACED | (place + count));
            }
            slot_to_place[threadIdx.x] = place - first_slot;
        }
        __syncthreads();

        draw();
        const auto write_each = [&](auto write) {
#pragma unroll
            for (u32 i = 0; i < ITEMS; ++i) {
                const u32 slot = threadIdx.x + i * THREADS;
                const uint2 item = staged()[slot];
                const u32 place = slot_to_place[pass.value_in(item.x)] + slot;
                if (slot < tile.len) write(place, item);
            }
        };
        uint2* const moved = sort.moved[pass.number % 2];
        if (!pass.is_last) return write_each([&](u32 to, uint2 item) { __stcg(moved + to, item); });
        u32 *const order = sort.order, *const words = sort.sorted_words,
                   *const places = sort.places;
        write_each([&](u32 to, uint2 item) {
            order[to] = item.y;
            if (words) words[to] = item.x;
            if (places) places[item.y] = to;
        });
    }

    const Job& job;
    const Sort& sort;
    u32 next_ticket;
    bool has_drawn = false;
};

KERNEL(THREADS, BLOCKS) sort_short_tiles(PARAMETER Job job) {
    wait_for_earlier_work();
    Sorter<SHORT_ITEMS, 8>(job).run();
}

KERNEL(THREADS, BLOCKS) sort_long_tiles(PARAMETER Job job) {
    wait_for_earlier_work();
    Sorter<LONG_ITEMS, 4>(job).run();
}
