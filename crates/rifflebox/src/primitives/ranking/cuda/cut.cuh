// Selection by radix: a floor under the best k ranks of a list, raised a digit at a time.
//
// A rank is a key followed by a position, so no two are equal and ties need no care. Of the ranks
// that agree with the floor in its settled digits, the next digit is counted, and the floor takes
// the one that the k-th best has. That stops once few enough ranks are left on or above it.
#pragma once
#include "job.cuh"

constexpr u32 BINS = 1 << DIGIT_BITS;

// The ranks that a thread fetches at once.
constexpr u32 BATCH = 8;

enum class Readers { Block, Warp };

// Calls `visit` with batches of the ranks `begin` to `end` of a list, in all of its readers. The
// list has `load`, which gives an item's bits and position, or `NONE` for that, and `key`.
template <Readers READERS = Readers::Block, class List, class Visit>
DEVICE void for_each_batch(const List& list, u32 begin, u32 end, Visit visit) {
    const u32 readers = READERS == Readers::Block ? blockDim.x : WARP;
    const u32 reader = READERS == Readers::Block ? threadIdx.x : lane();
#pragma unroll 1
    for (u32 left = end - begin; left > 0; left -= min(left, BATCH * readers)) {
        Key loaded[BATCH];
        u32 positions[BATCH];
#pragma unroll
        for (u32 i = 0; i < BATCH; ++i) {
            const u32 offset = i * readers + reader;
            positions[i] = offset < left ? list.load(end - left + offset, loaded[i]) : NONE;
        }
        Rank ranks[BATCH];
#pragma unroll
        for (u32 i = 0; i < BATCH; ++i) ranks[i] = Rank::of(list.key(loaded[i]), positions[i]);
        visit(ranks);
    }
}

// The elements of a slice.
struct Elements {
    const Job& job;
    Slice slice;

    DEVICE u32 load(u32 position, Key& bits) const {
        bits = Pack<1>::at(job.source(slice, position)).words[0];
        return position;
    }

    DEVICE Key key(Key bits) const { return job.slices.order.key(bits); }
};

// It is aligned so that the compiler's wide read of it covers nothing else.
struct alignas(16) Digit {
    u32 value, count;
    u32 count_above;
};

// All zeros at the start. Every method but `fits` and `admits` is for the whole block.
struct Cut {
    Rank floor, settled;  // The latter is a mask.
    u32 settled_bits;
    u32 above;       // The ranks that are above the floor in its settled digits.
    u32 candidates;  // Those on or above the floor, once known.

    DEVICE bool fits(u32 capacity) const { return candidates - 1 < capacity; }

    DEVICE bool admits(Rank rank) const { return rank.complement != 0 && !(floor > rank); }

    // Counts the next digits into a shared histogram. Positions are below `len`.
    template <class List>
    DEVICE void count_digits(const List& list, u32 begin, u32 end, u32 len, u32* histogram) const {
        for (u32 bin = threadIdx.x; bin < BINS; bin += blockDim.x) histogram[bin] = 0;
        __syncthreads();
        const u32 shift = next_shift(len);
        for_each_batch(list, begin, end, [&](const Rank(&ranks)[BATCH]) {
#pragma unroll
            for (const Rank rank : ranks) {
                const bool agrees =
                    ((rank.key ^ floor.key) & settled.key) == 0 &&
                    ((rank.complement ^ floor.complement) & settled.complement) == 0;
                const u32 digit = is_in_key() ? u32(rank.key >> shift) : rank.complement >> shift;
                if (agrees && rank.complement != 0) atomicAdd(histogram + digit % BINS, 1);
            }
        });
        __syncthreads();
    }

    DEVICE void settle_digit(const u32* histogram, u32 len, u32 k) {
        const Digit found = find_digit(histogram, k - above);
        above += found.count_above;
        candidates = above + found.count;
        const u32 shift = next_shift(len);
        if (is_in_key()) {
            floor.key |= Key(found.value) << shift;
            settled.key |= Key(BINS - 1) << shift;
            settled_bits = KEY_BITS - shift;
        } else {
            floor.complement |= found.value << shift | u32(~0ull << position_bits(len));
            settled.complement |= (BINS - 1) << shift;
            settled_bits = KEY_BITS + position_bits(len) - shift;
        }
    }

    // Raises the floor until it leaves from `k` to `capacity` of a list's `count` ranks. `enough`
    // are not worth a pass.
    template <class List>
    DEVICE void raise(const List& list, u32 count, u32 len, u32 k, u32 capacity, u32 enough,
                      u32* histogram) {
        if (count <= min(enough, capacity)) return;
        raise_at_once(list, count, k, histogram);
        if (fits(capacity)) return;
        *this = {};
        while (!fits(capacity)) {
            count_digits(list, 0, count, len, histogram);
            settle_digit(histogram, len, k);
        }
    }

    // Calls `put` with each rank on or above the floor, and a slot that it draws from `counter`.
    template <class List, class Put>
    DEVICE void collect(const List& list, u32 begin, u32 end, u32* counter, Put put) const {
        for_each_batch(list, begin, end, [&](const Rank(&ranks)[BATCH]) {
            u32 taken = 0;
#pragma unroll
            for (u32 i = 0; i < BATCH; ++i) taken |= u32(admits(ranks[i])) << i;
            if (!lanes_where(taken != 0)) return;
            const u32 running = warp_running_sum<u32>(__popc(taken));
            const u32 drawn = lane() == WARP - 1 ? atomicAdd(counter, running) : 0;
            u32 slot = __shfl_sync(ALL_LANES, drawn, WARP - 1) + running - __popc(taken);
#pragma unroll
            for (u32 i = 0; i < BATCH; ++i) {
                if (taken >> i & 1) put(slot++, ranks[i]);
            }
        });
    }

  private:
    // The top digits of floats tell little. So this counts the keys into bins that cover only the
    // range of a sample, and as much again above it. It leaves no floor if the k-th is below those.
    template <class List>
    DEVICE void raise_at_once(const List& list, u32 count, u32 k, u32* histogram) {
        Key bits = 0;
        const bool exists = list.load(__umulhi(lane() * 0x9e3779b9u, count), bits) != NONE;
        for (u32 bin = threadIdx.x; bin < BINS; bin += blockDim.x) histogram[bin] = 0;
        const Key sample = exists ? list.key(bits) : 0, most = warp_max(sample);
        // Keys without the top bit are far below, and left out if enough of the sample has it.
        const u32 highs = __popc(lanes_where(sample >= TOP_BIT));
        const Key lowest = u64(highs) * count >= u64(k) * (WARP * 3 / 2) ? TOP_BIT : 0;
        const Key least = warp_min(exists && sample >= lowest ? sample : most);
        const u32 span_bits = 64 - __clzll(most - least);
        const u32 shift = span_bits - min(span_bits, DIGIT_BITS - 1);
        __syncthreads();
#pragma unroll 1
        for (u32 left = count; left > 0; left -= min(left, BATCH * blockDim.x)) {
            Key loaded[BATCH];
            bool are_there[BATCH];
#pragma unroll
            for (u32 i = 0; i < BATCH; ++i) {
                const u32 offset = i * blockDim.x + threadIdx.x;
                are_there[i] = offset < left && list.load(count - left + offset, loaded[i]) != NONE;
            }
#pragma unroll
            for (u32 i = 0; i < BATCH; ++i) {
                const Key key = list.key(loaded[i]);
                if (are_there[i] && key >= least) {
                    atomicAdd(histogram + min((key - least) >> shift, Key(BINS - 1)), 1);
                }
            }
        }
        __syncthreads();
        const Digit found = find_digit(histogram, k);
        floor.key = least + (Key(found.value) << shift);
        candidates = found.count_above + found.count;
    }

    static DEVICE u32 position_bits(u32 len) { return 32 - __clz(len - 1); }

    DEVICE bool is_in_key() const { return settled_bits < KEY_BITS; }

    // The last digit of the key, and of the position, may overlap the one before.
    DEVICE u32 next_shift(u32 len) const {
        const u32 open = KEY_BITS + (is_in_key() ? 0 : position_bits(len)) - settled_bits;
        return open - min(open, DIGIT_BITS);
    }

    // The digit of the `wanted`-th best, or zeros if there are not that many.
    static DEVICE Digit find_digit(const u32* histogram, u32 wanted) {
        __shared__ u32 of_warps[WARP];
        __shared__ Digit found;
        const u32 share = BINS / blockDim.x, top = BINS - 1 - threadIdx.x * share;
        u32 own = 0;
        // Lanes start at different places in their shares, for the banks.
#pragma unroll 2
        for (u32 i = 0; i < share; ++i)
            own += histogram[top - ((i + lane() * share / WARP) & (share - 1))];
        const u32 running = warp_running_sum(own);
        if (lane() == WARP - 1) of_warps[warp()] = running;
        if (threadIdx.x == 0) found = {};
        __syncthreads();
        u32 before = warp_sum(lane() < warp() ? of_warps[lane()] : 0) + running - own;
        if (before < wanted && wanted - before <= own) {
            u32 digit = top;
            for (; before + histogram[digit] < wanted; --digit) before += histogram[digit];
            found = {digit, histogram[digit], before};
        }
        __syncthreads();
        return found;
    }
};
