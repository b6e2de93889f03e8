// Slices that are closer together than their elements: a thread follows a pack of neighbouring
// slices, so that a block reads rows of a matrix whose columns are searched.
//
// The members of a team take the rows in turn. They leave their leaders in shared memory, where
// a thread for each slice compares them, and so writes beside its neighbours.
#pragma once
#include "job.cuh"

// A vector at any address, as the aligned words that cover it.
struct RaggedVector {
    u32 words[5];

    static DEVICE RaggedVector at(const u8* address, Bounds bounds) {
        const u8* const first = address - u64(address) % 4;
        RaggedVector vector = {};
        if (first >= bounds.low && first + sizeof(words) <= bounds.high) {
#pragma unroll
            for (u32 i = 0; i < 5; ++i) vector.words[i] = reinterpret_cast<const u32*>(first)[i];
            return vector;
        }
#pragma unroll 1
        for (const u8* byte = first; byte < first + sizeof(words); ++byte) {
            vector.push(byte >= bounds.low && byte < bounds.high ? *byte : 0);
        }
        return vector;
    }

    DEVICE Pack<PER_VECTOR> pack(u32 address) const {
        const auto word = [&](u32 i) {
            return __funnelshift_r(words[i], words[i + 1], address * 8);
        };
        return bit_cast<Pack<PER_VECTOR>>(uint4{word(0), word(1), word(2), word(3)});
    }

  private:
    DEVICE void push(u32 byte) {
#pragma unroll
        for (u32 i = 0; i < 5; ++i)
            words[i] = __funnelshift_r(words[i], i < 4 ? words[i + 1] : byte, 8);
    }
};

// The number of a pack's first slice.
template <u32 N, bool IS_RAGGED>
DEVICE u64 first_slice(const Job& job, u64 pack) {
    if (!IS_RAGGED) return pack * N;
    u64 row;
    with_number_type(job.packs,
                     [&](auto zero) { row = job.packs_per_row.divide(decltype(zero)(pack)); });
    return row * job.row_len + min((pack - row * job.packs_per_row.value) * N, job.row_len - N);
}

template <u32 N, bool IS_RAGGED>
DEVICE void follow(const Job& job, const u8* source, u32 turns, Leader (&leaders)[N]) {
    constexpr u32 LOADS = IS_RAGGED ? ACROSS_LOADS / 2 : ACROSS_LOADS;
    const i64 stride = job.step * job.team;
#pragma unroll 1
    for (u32 turn = 0; turn < turns; turn += LOADS) {
        typename Nth<IS_RAGGED, Pack<N>, RaggedVector>::Type loaded[LOADS];
        const u32 first_address = u64(source);
#pragma unroll
        for (u32 i = 0; i < LOADS; ++i, source += stride) {
            if (turn + i >= turns) continue;
            if constexpr (IS_RAGGED)
                loaded[i] = RaggedVector::at(source, job.bounds);
            else
                loaded[i] = Pack<N>::at(source);
        }
#pragma unroll
        for (u32 i = 0; i < LOADS; ++i) {
            if (turn + i >= turns) break;
            Pack<N> keys;
            if constexpr (IS_RAGGED)
                keys = job.slices.order.keys(loaded[i].pack(first_address + i * u32(stride)));
            else
                keys = job.slices.order.keys(loaded[i]);
#pragma unroll
            for (u32 j = 0; j < N; ++j) leaders[j].offer(keys, j, turn + i);
        }
    }
}

template <u32 N, bool IS_RAGGED>
DEVICE void search_across(const Job& job) {
    constexpr u32 PITCH = N | 1;  // Odd, for the banks.
    __shared__ Leader table[THREADS * PITCH];

    const u32 part = job.tiles.divide(blockIdx.x);
    const u64 first = (blockIdx.x - part * job.tiles.value) * job.tile;
    const u32 packs = min(u64(job.tile), (N == 1 ? job.slices.count : job.packs) - first);
    const u32 len = min(job.part_len, job.len - part * job.part_len);
    const u32 members = min(job.team, len);
    const u32 member = threadIdx.x / job.tile, column = threadIdx.x % job.tile;

    if (member < members && column < packs) {
        const Slice slice = job.slices.find(first_slice<N, IS_RAGGED>(job, first + column));
        const u8* source = job.slices.x + slice.x + i64(part * job.part_len + member) * job.step;
        Leader leaders[N];
#pragma unroll
        for (Leader& leader : leaders) leader = Leader::none();
        follow<N, IS_RAGGED>(job, source, (len - member + job.team - 1) / job.team, leaders);
#pragma unroll
        for (u32 j = 0; j < N; ++j) table[threadIdx.x * PITCH + j] = leaders[j];
    }
    __syncthreads();

#pragma unroll 1
    for (u32 own = threadIdx.x; own < packs * N; own += THREADS) {
        Rank best = {};
#pragma unroll 2
        for (u32 other = 0; other < members; ++other) {
            const Leader leader = table[(other * job.tile + own / N) * PITCH + own % N];
            best = larger(best, Rank::of(leader.key(), other + leader.turn() * job.team));
        }
        const u64 number = first_slice<N, IS_RAGGED>(job, first + own / N) + own % N;
        job.submit(number, job.slices.find(number), part, best);
    }
}
