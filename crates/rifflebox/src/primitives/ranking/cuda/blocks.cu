// topk where the results fit in shared memory: a block selects the best groups of a slice, then
// the best elements of those, and sorts them.
#include "bitonic.cuh"
#include "cut.cuh"
#include "groups.cuh"

struct BlockJob {
    Job job;
    Groups groups;
    u32 capacity;  // For ranks. It is a power of two, and at least k.
    u32 group_capacity;
    u32 groups_offset;  // In shared memory, past the ranks and the histogram, which overlap.
};

KERNEL(GROUP_THREADS, 4) dense_maxima(PARAMETER BlockJob plan) {
    wait_for_earlier_work();
    find_dense_maxima(plan.job, plan.groups);
}

KERNEL(GROUP_THREADS, 4) strided_maxima(PARAMETER BlockJob plan) {
    wait_for_earlier_work();
    find_strided_maxima(plan.job, plan.groups);
}

struct Maxima {
    const Groups& groups;

    DEVICE u32 load(u32 group, Key& key) const {
        key = groups.of(blockIdx.x, group);
        return group;
    }

    DEVICE Key key(Key loaded) const { return loaded; }
};

// The elements of the chosen groups, or all of them if `chosen` is null.
struct Members : Elements {
    const u32* chosen;
    u32 len_bits, missing;

    DEVICE u32 load(u32 item, Key& bits) const {
        if (!chosen) return Elements::load(item, bits);
        const u64 first = u64(chosen[item >> len_bits]) << len_bits;
        const u64 position = first + (item & ((1 << len_bits) - 1)) - missing;
        return position < job.len ? Elements::load(position, bits) : NONE;
    }
};

extern __shared__ uint4 shared[];
__shared__ u32 counter;

// Collects at least the best k of `count` ranks, whose positions are below `len`, and at most
// `capacity`. If `cut` has a floor, that is tried first. Returns how many it has collected.
template <class List, class Put>
DEVICE u32 select(const List& list, u32 count, u32 len, u32 k, u32 capacity, Cut& cut, Put put) {
    u32* const histogram = reinterpret_cast<u32*>(shared);
    while (true) {
        if (count <= capacity || cut.fits(capacity) ||
            (cut.settled_bits == 0 && cut.floor.key != 0)) {
            if (threadIdx.x == 0) counter = 0;
            __syncthreads();
            cut.collect(list, 0, count, &counter, [&](u32 slot, Rank rank) {
                if (slot < capacity) put(slot, rank);
            });
            __syncthreads();
            const u32 collected = counter;
            __syncthreads();
            if (collected <= capacity) return collected;
            cut = {};
        }
        cut.count_digits(list, 0, count, len, histogram);
        cut.settle_digit(histogram, len, k);
    }
}

KERNEL(MAX_THREADS, 1) select_and_sort(PARAMETER BlockJob plan) {
    wait_for_earlier_work();
    const Job& job = plan.job;
    const Groups& groups = plan.groups;
    const Slice slice = job.slices.find(blockIdx.x);
    Members members = {
        {job, slice}, nullptr, groups.len_bits, groups.missing(job.source(slice, 0))};
    u32 count = job.len;
    Cut cut = {};
    if (groups.maxima) {
        u32* const chosen = reinterpret_cast<u32*>(shared) + plan.groups_offset / sizeof(u32);
        const auto choose = [&](u32 slot, Rank rank) { chosen[slot] = rank.position(); };
        count = select(Maxima{groups}, groups.count, groups.count, job.k, plan.group_capacity, cut,
                       choose);
        count <<= groups.len_bits;
        members.chosen = chosen;
        // Each chosen group has an element that reaches the floor's key.
        cut = {{0, cut.floor.key}};
    }

    const SharedRanks ranks = {reinterpret_cast<Rank*>(shared)};
    const auto keep = [&](u32 slot, Rank rank) { ranks[slot] = rank; };
    ranks.sort(select(members, count, job.len, job.k, plan.capacity, cut, keep));
    for (u32 place = threadIdx.x; place < job.k; place += blockDim.x) {
        job.write(slice, place, ranks[place].key, ranks[place].position());
    }
}
