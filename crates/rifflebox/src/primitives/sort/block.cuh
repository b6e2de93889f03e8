// A block's sort of a few thousand distinct items in shared memory.
//
// A sample gives the range of the keys, which is cut into even bins. Items are counted into those,
// and each finds its place by comparing itself with the few others of its bin. Keys that crowd one
// bin go to the bitonic sort instead.
//
// An item has `precedes`, `past_last`, and an `ordinal` of `ORDINAL_BITS` that never falls along
// the order.
#pragma once
#include "bitonic.cuh"

// `BIN_BYTES` in cuda.rs. It is also the most threads of a block, whose number is a power of two.
constexpr u32 SORT_BINS = 1024;

template <class Item>
struct BlockSort {
    Item* items;  // Has room for a power of two.
    u16* slots;   // Has room for one for each item.
    u32* bins;

    // Calls `put` with the place and the item for the first `wanted` places. Neighbouring threads
    // get neighbouring places, but not in order. The items must be complete before the call.
    template <class Put>
    DEVICE void sort(u32 count, u32 wanted, Put put) const {
        constexpr u32 FEW = 48, CROWD = 192;
        const u32 used = min(max(2u << (31 - __clz(count | 1)), blockDim.x), SORT_BINS);
        const Scale scale = count > FEW ? sampled_scale(count, used) : Scale{};
        const bool is_binned = count > FEW && fill_bins(count, used, scale, CROWD);
        const bool is_sorted = count > FEW && !is_binned;
        const Bitonic<Item> bitonic = {items};
        if (is_sorted) bitonic.sort(count);
#pragma unroll 1
        for (u32 slot = threadIdx.x; slot < count; slot += blockDim.x) {
            const Item item = is_sorted ? bitonic[slot] : items[is_binned ? slots[slot] : slot];
            u32 place = is_sorted ? slot : 0;
            if (is_binned) {
                const u32 bin = scale.bin_of(item), end = bins[bin];
                place = bin == 0 ? 0 : bins[bin - 1];
                if (place >= wanted) break;
#pragma unroll 2
                for (u32 other = place; other < end; ++other) {
                    place += items[slots[other]].precedes(item);
                }
            } else if (!is_sorted) {
#pragma unroll 8
                for (u32 other = 0; other < count; ++other) place += items[other].precedes(item);
            }
            if (place < wanted) put(place, item);
        }
    }

  private:
    using Ordinal = decltype(Item().ordinal());
    static constexpr u32 ORDINAL_BITS = Item::ORDINAL_BITS;

    struct Range {
        Ordinal least;
        float factor;
        u32 first_bin, last_bin;
    };

    // Floats of the two signs lie far apart as ordinals, so each value of the top bit has a range.
    struct Scale {
        Range low, high;

        DEVICE u32 bin_of(const Item& item) const {
            const Ordinal ordinal = item.ordinal();
            const auto [least, factor, first_bin, last_bin] = is_high(ordinal) ? high : low;
            const u32 steps = __float2uint_rz(float(max(ordinal, least) - least) * factor);
            return first_bin + min(steps, last_bin - first_bin);
        }
    };

    DEVICE static bool is_high(Ordinal ordinal) { return ordinal >> (ORDINAL_BITS - 1); }

    DEVICE Scale sampled_scale(u32 count, u32 used) const {
        const Ordinal sample = items[lane() * count / WARP].ordinal();
        const u32 lows = __popc(lanes_where(!is_high(sample)));
        const u32 middle = min(max(used / WARP * lows, 1), used - 1);
        // Half the bins cover the sample. The rest lie on either side of it, for the tails.
        const auto range = [&](bool is_member, u32 first_bin, u32 end_bin) {
            const Ordinal least = warp_min(is_member ? sample : ~Ordinal(0));
            const Ordinal span = max(warp_max(is_member ? sample : Ordinal(0)), least) - least;
            return Range{least - min(least, span / 2),
                         __fdividef(float(end_bin - first_bin), 2 * float(span) + 2), first_bin,
                         end_bin - 1};
        };
        return {range(!is_high(sample), 0, middle), range(is_high(sample), middle, used)};
    }

    // Lists the items bin by bin in `slots`, and leaves the end of each bin in `bins`. False if one
    // has more than `most`.
    DEVICE bool fill_bins(u32 count, u32 used, const Scale& scale, u32 most) const {
        for (u32 bin = threadIdx.x; bin < used; bin += blockDim.x) bins[bin] = 0;
        __syncthreads();
#pragma unroll 2
        for (u32 index = threadIdx.x; index < count; index += blockDim.x) {
            atomicAdd(bins + scale.bin_of(items[index]), 1);
        }
        __syncthreads();
        const u32 share = used / blockDim.x;
        u32* const own = bins + threadIdx.x * share;
        u32 sum = 0, fullest = 0, total = 0;
#pragma unroll 1
        for (u32 i = 0; i < share; ++i) sum += own[i], fullest = max(fullest, own[i]);
        u32 begin = sum_before(sum, total);
#pragma unroll 1
        for (u32 i = 0; i < share; ++i) {
            const u32 in_bin = own[i];
            own[i] = begin;
            begin += in_bin;
        }
        if (__syncthreads_or(fullest > most)) return false;
#pragma unroll 2
        for (u32 index = threadIdx.x; index < count; index += blockDim.x) {
            slots[atomicAdd(bins + scale.bin_of(items[index]), 1)] = index;
        }
        __syncthreads();
        return true;
    }
};
