// topk for a large k: a stable radix sort of each slice's candidates, whose order settles ties.
//
// Where k is most of a slice, all elements are candidates. Otherwise a launch for each digit of the
// keys raises the slices' floors. The candidates are the elements above the floor, and then as many
// of those on it as there is room for. Each warp counts both kinds in its stretch of a slice, so
// that it can then list them in the order of their positions.
#include "cut.cuh"

constexpr u32 WARPS = THREADS / WARP;

// Zero at the start.
struct Selection {
    Cut cut;
    u32 finished_blocks;
    u32 histogram[BINS];
};
static_assert(sizeof(Selection) <= SELECTION_BYTES);

// Elements, by how their keys compare with the floor in its settled digits.
struct alignas(8) Tally {
    u32 above, on;
};

struct SortedJob {
    Job job;
    u64 first_slice;
    Divisor slices;  // Those of this sort.
    u32 capacity;    // The candidates of a slice.
    u32 part_len;    // Of a block's share of a slice, or of its results.
    u32 parts;

    // These are null if all elements are candidates.
    u8* selections;
    Tally* tallies;  // [slice][part][warp]
    u32* positions;

    u32* keys;  // The low word of every key, and then any high words.
    const u32 *order, *sorted_keys;

    DEVICE Selection& selection(u32 slice) const {
        return *reinterpret_cast<Selection*>(selections + u64(slice) * SELECTION_BYTES);
    }

    // The sort puts the smallest first.
    DEVICE void put(u32 slice, u32 slot, Rank rank) const {
        const u32 item = slice * capacity + slot;
        if (positions) positions[item] = rank.position();
        keys[item] = ~rank.key;
        if (SIZE == 8) keys[slices.value * capacity + item] = ~u64(rank.key) >> 32;
    }
};

// A block's share of `len` items of a slice. Neighbouring blocks take neighbouring slices, which
// may lie in the same sectors.
struct Share {
    u32 number, part, begin, end;
    Slice slice;

    DEVICE Share(const SortedJob& plan, u32 len) {
        part = plan.slices.divide(blockIdx.x);
        number = blockIdx.x - part * u32(plan.slices.value);
        begin = part * plan.part_len;
        end = begin + min(plan.part_len, len - begin);
        slice = plan.job.slices.find(plan.first_slice + number);
    }

    // Calls `visit` in all lanes with each element of this warp's stretch, in rising positions.
    template <class Visit>
    DEVICE void for_each_in_warp(const Job& job, Visit visit) const {
        const u32 len = end - begin, per_warp = ((len - 1) / THREADS + 1) * WARP;
        const auto start = [&](u32 warp) {
            return begin + u32(min(u64(warp) * per_warp, u64(len)));
        };
        const auto visit_each = [&](const Rank(&ranks)[BATCH]) {
#pragma unroll
            for (const Rank rank : ranks) visit(rank, rank.complement != 0);
        };
        for_each_batch<Readers::Warp>(Elements{job, slice}, start(warp()), start(warp() + 1),
                                      visit_each);
    }

    DEVICE Tally* tallies(const SortedJob& plan) const {
        return plan.tallies + number * plan.parts * WARPS;
    }
};

// The block that finishes a slice last settles the digit, and clears up for the next launch.
KERNEL(THREADS, 4) raise_floors(PARAMETER SortedJob plan) {
    __shared__ u32 histogram[BINS];
    wait_for_earlier_work();
    const Job& job = plan.job;
    const Share share(plan, job.len);
    Selection& selection = plan.selection(share.number);
    Cut cut = selection.cut;
    if (cut.fits(plan.capacity)) return;
    cut.count_digits(Elements{job, share.slice}, share.begin, share.end, job.len, histogram);
    for (u32 bin = threadIdx.x; bin < BINS; bin += THREADS) {
        if (histogram[bin] != 0) atomicAdd(selection.histogram + bin, histogram[bin]);
    }
    if (!is_last_block(&selection.finished_blocks, plan.parts)) return;
    for (u32 bin = threadIdx.x; bin < BINS; bin += THREADS) {
        histogram[bin] = atomicExch(selection.histogram + bin, 0);
    }
    __syncthreads();
    cut.settle_digit(histogram, job.len, job.k);
    if (threadIdx.x == 0) selection.cut = cut;
}

KERNEL(THREADS, 4) count_candidates(PARAMETER SortedJob plan) {
    wait_for_earlier_work();
    const Share share(plan, plan.job.len);
    const Cut cut = plan.selection(share.number).cut;
    Tally own = {};
    share.for_each_in_warp(plan.job, [&](Rank rank, bool exists) {
        own.above += exists && (rank.key & cut.settled.key) > cut.floor.key;
        own.on += exists && (rank.key & cut.settled.key) == cut.floor.key;
    });
    const Tally tally = {warp_sum(own.above), warp_sum(own.on)};
    if (lane() == 0) share.tallies(plan)[share.part * WARPS + warp()] = tally;
}

// The sum of a slice's tallies before this warp's.
DEVICE Tally tally_before(const Tally* tallies, u32 part) {
    __shared__ Tally of_warps[WARPS];
    const auto warp_total = [](Tally own) { return Tally{warp_sum(own.above), warp_sum(own.on)}; };
    const auto sum = [](Tally a, Tally b) { return Tally{a.above + b.above, a.on + b.on}; };
    Tally own = {};
#pragma unroll 4
    for (u32 i = threadIdx.x; i < part * WARPS; i += THREADS) own = sum(own, tallies[i]);
    own = warp_total(own);
    if (lane() == 0) of_warps[warp()] = own;
    __syncthreads();
    own = lane() < WARPS ? of_warps[lane()] : Tally{};
    return warp_total(lane() < warp() ? sum(own, tallies[part * WARPS + lane()]) : own);
}

KERNEL(THREADS, 4) list_candidates(PARAMETER SortedJob plan) {
    wait_for_earlier_work();
    const Share share(plan, plan.job.len);
    const Cut cut = plan.selection(share.number).cut;
    Tally next = tally_before(share.tallies(plan), share.part);
    next.on += cut.above;
    share.for_each_in_warp(plan.job, [&](Rank rank, bool exists) {
        const Key settled = rank.key & cut.settled.key;
        const bool is_above = exists && settled > cut.floor.key;
        const bool is_on = exists && settled == cut.floor.key;
        const u32 above = lanes_where(is_above), on = lanes_where(is_on);
        const u32 slot = (is_above ? next.above : next.on) + lanes_before(is_above ? above : on);
        if ((is_above || is_on) && slot < plan.capacity) plan.put(share.number, slot, rank);
        next = {next.above + __popc(above), next.on + __popc(on)};
    });
    // What fills the spare slots sorts last, and makes few more bits of the keys vary.
    const u64 first_spare = u64(cut.candidates) + share.part * THREADS + threadIdx.x;
    for (u64 slot = first_spare; slot < plan.capacity; slot += plan.parts * THREADS) {
        plan.put(share.number, slot, Rank::of(cut.floor.key, 0));
    }
}

KERNEL(THREADS, 4) list_all(PARAMETER SortedJob plan) {
    wait_for_earlier_work();
    const Share share(plan, plan.job.len);
    share.for_each_in_warp(plan.job, [&](Rank rank, bool exists) {
        if (exists) plan.put(share.number, rank.position(), rank);
    });
}

// The sort leaves keys of one word in order. Wider values are read again.
KERNEL(THREADS, 4) write_results(PARAMETER SortedJob plan) {
    constexpr u32 LOADS = 4;
    wait_for_earlier_work();
    const Job& job = plan.job;
    const Share share(plan, job.k);
    const u32 first = share.number * plan.capacity;
#pragma unroll 1
    for (u32 next = share.begin + threadIdx.x; next < share.end; next += LOADS * THREADS) {
        const auto place = [&](u32 i) { return first + min(next + i * THREADS, share.end - 1); };
        u32 positions[LOADS];
        Key keys[LOADS];
#pragma unroll
        for (u32 i = 0; i < LOADS; ++i) positions[i] = plan.order[place(i)];
#pragma unroll
        for (u32& item : positions) item = plan.positions ? plan.positions[item] : item - first;
#pragma unroll
        for (u32 i = 0; i < LOADS; ++i) {
            const u8* source = job.source(share.slice, positions[i]);
            keys[i] = SIZE == 8 ? job.slices.order.key(Pack<1>::at(source)[0])
                                : ~plan.sorted_keys[place(i)];
        }
#pragma unroll
        for (u32 i = 0; i < LOADS; ++i) {
            if (next + i * THREADS >= share.end) break;
            job.write(share.slice, next + i * THREADS, keys[i], positions[i]);
        }
    }
}
