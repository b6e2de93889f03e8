// topk for a large k: one radix sort of the candidates of many slices, by slice and then by rank.
//
// Where k is most of a slice, all elements are candidates, and their order settles ties. Otherwise
// a launch for each digit raises the slices' floors, and candidates bring their positions.
#include "cut.cuh"

// Zero at the start.
struct Selection {
    Cut cut;
    u32 finished_blocks, collected;
    u32 histogram[BINS];
};
static_assert(sizeof(Selection) <= SELECTION_BYTES);

struct SortedJob {
    Job job;
    u64 first_slice;
    u32 capacity;  // The candidates of a slice.
    u32 count;     // Those of all slices of this sort.
    u32 part_len;  // Of a block's share of a slice, or of its results.
    Divisor parts;
    u8* selections;  // Null if all elements are candidates.

    // The words of the sort's keys, from the lowest. The first and the last may be null.
    u32 *positions, *keys, *slice_numbers;
    const u32* order;

    DEVICE Selection& selection(u32 slice) const {
        return *reinterpret_cast<Selection*>(selections + u64(slice) * SELECTION_BYTES);
    }

    // The sort puts the smallest first.
    DEVICE void put(u32 slice, u32 slot, Rank rank) const {
        const u32 item = slice * capacity + slot;
        if (positions) positions[item] = rank.position();
        keys[item] = ~rank.key;
        if (SIZE == 8) keys[u64(count) + item] = ~u64(rank.key) >> 32;
        if (slice_numbers) slice_numbers[item] = slice;
    }
};

// A block's share of `len` items of a slice.
struct Share {
    u32 number, part, begin, end;
    Slice slice;

    DEVICE Share(const SortedJob& plan, u32 len) {
        number = plan.parts.divide(blockIdx.x);
        part = blockIdx.x - number * u32(plan.parts.value);
        begin = part * plan.part_len;
        end = begin + min(plan.part_len, len - begin);
        slice = plan.job.slices.find(plan.first_slice + number);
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
    __threadfence();
    __syncthreads();
    const u32 last = plan.parts.value - 1;
    if (!__syncthreads_or(threadIdx.x == 0 && atomicInc(&selection.finished_blocks, last) == last))
        return;
    __threadfence();
    for (u32 bin = threadIdx.x; bin < BINS; bin += THREADS) {
        histogram[bin] = atomicExch(selection.histogram + bin, 0);
    }
    __syncthreads();
    cut.settle_digit(histogram, job.len, job.k);
    if (threadIdx.x == 0) selection.cut = cut;
}

KERNEL(THREADS, 4) list_candidates(PARAMETER SortedJob plan) {
    wait_for_earlier_work();
    const Job& job = plan.job;
    const Share share(plan, job.len);
    const Elements elements = {job, share.slice};
    const auto put = [&](u32 slot, Rank rank) { plan.put(share.number, slot, rank); };
    if (!plan.selections) {
        return for_each_batch(elements, share.begin, share.end, [&](const Rank(&ranks)[BATCH]) {
#pragma unroll
            for (const Rank rank : ranks) {
                if (rank.complement != 0) put(rank.position(), rank);
            }
        });
    }
    Selection& selection = plan.selection(share.number);
    const Cut cut = selection.cut;
    cut.collect(elements, share.begin, share.end, &selection.collected, put);
    // What fills the spare slots sorts last, and makes few more bits of the keys vary.
    const u32 first_spare = cut.candidates + share.part * THREADS + threadIdx.x;
    for (u32 slot = first_spare; slot < plan.capacity; slot += u32(plan.parts.value) * THREADS) {
        put(slot, Rank::of(cut.floor.key, job.len));
    }
}

KERNEL(THREADS, 4) write_results(PARAMETER SortedJob plan) {
    wait_for_earlier_work();
    const Job& job = plan.job;
    const Share share(plan, job.k);
    const u32 first = share.number * plan.capacity;
    for (u32 place = share.begin + threadIdx.x; place < share.end; place += THREADS) {
        const u32 item = plan.order[first + place];
        const u64 high = SIZE == 8 ? plan.keys[u64(plan.count) + item] : 0;
        const Key key = ~(high << 32 | plan.keys[item]);
        job.write(share.slice, place, key, plan.positions ? plan.positions[item] : item - first);
    }
}
