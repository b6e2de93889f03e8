// topk where the results fit in shared memory. A block finds a floor that few more than k elements
// reach, collects those in one pass, and sorts them.
//
// The floor is the k-th best of the groups' maxima, or else a guess from a sample. If it leaves too
// many or too few, the block selects by radix. Where slices are few, several blocks share the
// groups of one, and the last of them selects from the shortlists of all.
#include "block.cuh"
#include "groups.cuh"
#include "members.cuh"

// What the blocks of a slice count. The launch that finds the maxima clears it.
struct Board {
    u32 listed, finished_blocks;
};

struct BlockJob {
    Job job;
    Groups groups;
    Board* boards;     // Null unless blocks share slices.
    Rank* shortlists;  // [slice][parts * capacity]
    u32 parts;
    u32 capacity;  // For ranks. It is a power of two, and at least k.
    u32 group_capacity;
    u32 spare_offset;  // In shared memory, past the ranks and the histogram, which overlap.
    u32 samples, sample_step, sample_k;
};

DEVICE void clear_boards(const BlockJob& plan) {
    const u32 slice = blockIdx.x * GROUP_THREADS + threadIdx.x;
    if (plan.boards && slice < plan.job.slices.count) plan.boards[slice] = {};
}

KERNEL(GROUP_THREADS, 4) dense_maxima(PARAMETER BlockJob plan) {
    wait_for_earlier_work();
    clear_boards(plan);
    find_dense_maxima(plan.job, plan.groups);
}

KERNEL(GROUP_THREADS, 4) strided_maxima(PARAMETER BlockJob plan) {
    wait_for_earlier_work();
    clear_boards(plan);
    find_strided_maxima(plan.job, plan.groups);
}

extern __shared__ uint4 shared[];

DEVICE Rank* shared_ranks() {
    return reinterpret_cast<Rank*>(shared);
}

DEVICE u32* histogram() {
    return reinterpret_cast<u32*>(shared);
}

struct Maxima {
    const Key* maxima;
    u64 step;

    DEVICE u32 load(u32 group, Key& key) const {
        key = maxima[group * step];
        return group;
    }

    DEVICE Key key(Key loaded) const { return loaded; }
};

// Short runs of a slice's elements, evenly spread.
struct Sample : Elements {
    u32 step;

    DEVICE u32 load(u32 item, Key& bits) const {
        Elements::load(item / SAMPLE_RUN * step + item % SAMPLE_RUN, bits);
        return item;
    }
};

struct Shortlist {
    Rank* ranks;

    DEVICE u32 load(u32 item, Key& key) const {
        const Rank rank = ranks[item];
        key = rank.key;
        return rank.position();
    }

    DEVICE Key key(Key loaded) const { return loaded; }

    DEVICE u32 fetch(u32 count) const {
#pragma unroll 4
        for (u32 slot = threadIdx.x; slot < count; slot += blockDim.x)
            shared_ranks()[slot] = ranks[slot];
        __syncthreads();
        return count;
    }
};

// Gives `collect` a counter at zero, and returns where that ends.
template <class Collect>
DEVICE u32 counted(Collect collect) {
    __shared__ u32 counter;
    __syncthreads();
    if (threadIdx.x == 0) counter = 0;
    __syncthreads();
    collect(&counter);
    __syncthreads();
    return counter;
}

// Leaves at least the best k of a list in the shared ranks, and returns how many there are.
template <class List>
DEVICE u32 select(const BlockJob& plan, const List& list, u32 count) {
    Cut cut = {};
    cut.raise(list, count, plan.job.len, plan.job.k, plan.capacity, plan.job.k / 2 * 3 + SMALL_SORT,
              histogram());
    return counted([&](u32* counter) {
        cut.collect(list, 0, count, counter,
                    [](u32 slot, Rank rank) { shared_ranks()[slot] = rank; });
    });
}

// Narrows the members to this block's part of the best groups. Returns a key that each of those
// has an element to reach.
DEVICE Key choose_groups(const BlockJob& plan, u32 slice, Members& members, u32* chosen) {
    const Maxima maxima = {&plan.groups.of(slice, 0), plan.groups.group_step};
    const u32 count = plan.groups.count;
    Cut cut = {};
    cut.raise(maxima, count, count, plan.job.k, plan.group_capacity, NONE, histogram());
    const auto choose = [&](u32* counter) {
        const u32 first = threadIdx.x * plan.parts + members.part;
#pragma unroll 1
        for (u32 group = first; group < count; group += blockDim.x * plan.parts) {
            Key key;
            maxima.load(group, key);
            if (cut.admits(Rank::of(key, group))) chosen[atomicAdd(counter, 1)] = group;
        }
    };
    members.chosen = chosen;
    members.count = counted(choose) << plan.groups.len_bits;
    return cut.floor.key;
}

DEVICE Key guess_floor(const BlockJob& plan, Slice slice) {
    Cut cut = {};
    cut.raise(Sample{{plan.job, slice}, plan.sample_step}, plan.samples, plan.samples,
              plan.sample_k, plan.sample_k + plan.sample_k / 8, NONE, histogram());
    return cut.floor.key;
}

// Adds the block's ranks to the slice's shortlist. The last block gets its length, and others zero.
DEVICE u32 pool(const BlockJob& plan, Board& board, Shortlist shortlist, u32 count) {
    __shared__ u32 first;
    if (threadIdx.x == 0) first = atomicAdd(&board.listed, count);
    __syncthreads();
    for (u32 slot = threadIdx.x; slot < count; slot += blockDim.x) {
        shortlist.ranks[first + slot] = shared_ranks()[slot];
    }
    return is_last_block(&board.finished_blocks, plan.parts) ? load_relaxed(&board.listed) : 0;
}

KERNEL(MAX_THREADS, 1) select_and_sort(PARAMETER BlockJob plan) {
    wait_for_earlier_work();
    const Job& job = plan.job;
    const Groups& groups = plan.groups;
    const u32 number = blockIdx.x >> lowest_bit(plan.parts), part = blockIdx.x & (plan.parts - 1);
    const Slice slice = job.slices.find(number);
    u32* const spare = reinterpret_cast<u32*>(shared) + plan.spare_offset / sizeof(u32);
    Members members = {{job, slice}, nullptr, groups.len_bits, groups.missing(job.source(slice, 0)),
                       job.len,      part,    plan.parts};

    u32 count = NONE;
    if (groups.maxima || plan.samples > 0) {
        const Key floor =
            groups.maxima ? choose_groups(plan, number, members, spare) : guess_floor(plan, slice);
        count = counted([&](u32* counter) {
            members.collect(floor, counter, [&](u32 slot, Rank rank) {
                if (slot < plan.capacity) shared_ranks()[slot] = rank;
            });
        });
    }
    if (count > plan.capacity || (count < job.k && !groups.maxima)) {
        count = select(plan, members, members.count);
    }
    if (plan.parts > 1) {
        const Shortlist shortlist = {plan.shortlists + u64(number) * plan.parts * plan.capacity};
        count = pool(plan, plan.boards[number], shortlist, count);
        if (count == 0) return;
        count = count > plan.capacity ? select(plan, shortlist, count) : shortlist.fetch(count);
    }
    const BlockSort<Rank> sorter = {shared_ranks(), reinterpret_cast<u16*>(spare + SORT_BINS),
                                    spare};
    sorter.sort(count, job.k,
                [&](u32 place, Rank rank) { job.write(slice, place, rank.key, rank.position()); });
}
