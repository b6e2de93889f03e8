// Slices that are closer together than their elements: a thread follows a pack of neighbouring
// slices, so that a block reads rows of a matrix whose columns are searched.
//
// The members of a team take the rows in turn. They leave their leaders in shared memory, where
// a thread for each slice compares them, and so writes beside its neighbours.
#pragma once
#include "job.cuh"

template <u32 N>
DEVICE void search_across(const Job& job) {
    constexpr u32 LOADS = N == PER_VECTOR ? ACROSS_LOADS : 2 * ACROSS_LOADS;
    constexpr u32 PITCH = N | 1;  // Odd, for the banks.
    __shared__ Leader table[THREADS * PITCH];

    const u32 part = job.tiles.divide(blockIdx.x);
    const u64 first = (blockIdx.x - part * job.tiles.value) * job.tile * N;
    const u32 count = min(u64(job.tile * N), job.slices.count - first);
    const u32 len = min(job.part_len, job.len - part * job.part_len);
    const u32 members = min(job.team, len);
    const u32 member = threadIdx.x / job.tile, column = threadIdx.x % job.tile * N;

    if (member < members && column < count) {
        const u8* source = job.slices.x + job.slices.find(first + column).x +
                           i64(part * job.part_len + member) * job.step;
        const i64 stride = job.step * job.team;
        const u32 turns = (len - member + job.team - 1) / job.team;
        Leader leaders[N];
#pragma unroll
        for (Leader& leader : leaders) leader = Leader::none();
#pragma unroll 1
        for (u32 turn = 0; turn < turns; turn += LOADS) {
            Pack<N> packs[LOADS];
#pragma unroll
            for (u32 i = 0; i < LOADS; ++i, source += stride) {
                if (turn + i < turns) packs[i] = Pack<N>::at(source);
            }
#pragma unroll
            for (u32 i = 0; i < LOADS; ++i) {
                if (turn + i >= turns) break;
                const Pack<N> keys = job.slices.order.keys(packs[i]);
#pragma unroll
                for (u32 j = 0; j < N; ++j) leaders[j].offer(keys, j, turn + i);
            }
        }
#pragma unroll
        for (u32 j = 0; j < N; ++j) table[threadIdx.x * PITCH + j] = leaders[j];
    }
    __syncthreads();

#pragma unroll 1
    for (u32 own = threadIdx.x; own < count; own += THREADS) {
        Rank best = {};
#pragma unroll 2
        for (u32 other = 0; other < members; ++other) {
            const Leader leader = table[(other * job.tile + own / N) * PITCH + own % N];
            best = larger(best, Rank::of(leader.key(), other + leader.turn() * job.team));
        }
        job.hand_in(first + own, job.slices.find(first + own), part, best);
    }
}
