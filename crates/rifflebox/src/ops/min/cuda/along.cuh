// Slices whose elements are closer together than the slices are: neighbouring threads read
// neighbouring elements, and a team of them compares notes at the end.
#pragma once
#include "job.cuh"

template <u32 N>
DEVICE Rank best_in(Pack<N> keys, u32 first) {
    Leader leader = Leader::none();
#pragma unroll
    for (u32 i = 0; i < N; ++i) leader.offer(keys, i, i);
    return Rank::of(leader.key(), first + leader.turn());
}

// This member's share of `count` packs that are `step` apart, and start at position `first`.
template <u32 N, u32 LOADS>
DEVICE Rank best_of_packs(const Job& job, u32 member, const u8* start, i64 step, u32 first,
                          u32 count) {
    Rank best = {};
    const i64 stride = step * job.team;
    const u8* source = start + member * step;
#pragma unroll 1
    for (u32 next = member; next < count; next += LOADS * job.team, source += LOADS * stride) {
        Pack<N> packs[LOADS];
#pragma unroll
        for (u32 i = 0; i < LOADS; ++i) {
            if (next + i * job.team < count) packs[i] = Pack<N>::at(source + i * stride);
        }
#pragma unroll
        for (u32 i = 0; i < LOADS; ++i) {
            const u32 number = next + i * job.team;
            if (number >= count) break;
            best = larger(best, best_in(job.slices.order.keys(packs[i]), first + number * N));
        }
    }
    return best;
}

// Dense slices are read in aligned vectors, but for the few elements before and after those.
template <bool IS_DENSE>
DEVICE void search_along(const Job& job) {
    const auto [item, member] = Member::of(job.team);
    // Only a launch of whole-block teams has several parts.
    const u64 number = job.partials ? job.parts.divide(u32(item)) : item;
    const u64 part = job.partials ? item - number * job.parts.value : 0;
    const bool is_idle = number >= job.slices.count;
    const Slice slice = job.slices.find(is_idle ? 0 : number);
    const u32 len = is_idle ? 0 : min(job.part_len, job.len - part * job.part_len);
    const u8* start = job.slices.x + slice.x + i64(part * job.part_len) * job.step;

    Rank best;
    if constexpr (IS_DENSE) {
        const u32 head = min(-u32(u64(start)) % VECTOR / SIZE, len);
        const u32 vectors = (len - head) / PER_VECTOR, inner = vectors * PER_VECTOR;
        best = best_of_packs<PER_VECTOR, ALONG_LOADS>(job, member, start + head * SIZE, VECTOR,
                                                      head, vectors);
#pragma unroll 1
        for (u32 edge = member; edge < len - inner; edge += job.team) {
            const u32 position = edge < head ? edge : edge + inner;
            const Pack<1> element = Pack<1>::at(start + u64(position) * SIZE);
            best = larger(best, best_in(job.slices.order.keys(element), position));
        }
    } else {
        best = best_of_packs<1, 2 * ALONG_LOADS>(job, member, start, job.step, 0, len);
    }
    best = best_of_team(best, job.team);
    if (member == 0 && !is_idle) job.submit(number, slice, part, best);
    if (job.finished && is_last_block(job.finished + number, job.parts.value))
        write_best_part(job, number, member);
}

// Short slices that follow each other closely are staged by whole tiles, however they are aligned.
DEVICE void search_staged(const Job& job) {
    const u32 row = job.tiles.divide(blockIdx.x);
    const u64 in_row = (blockIdx.x - row * job.tiles.value) * job.tile;
    const u32 count = min(u64(job.tile), job.row_len - in_row);
    const Slice first = job.slices.find(row * job.row_len + in_row);
    const u32 len = job.len, step = job.step, pitch = job.row_steps.x;

    const u8* start = job.slices.x + first.x;
    const u32 bytes = skew(start) + (count - 1) * pitch + (len - 1) * step + SIZE;
#pragma unroll 1
    for (u32 offset = threadIdx.x * VECTOR; offset < bytes; offset += THREADS * VECTOR) {
        stage_vector<Fetch::Sectors>(start - skew(start) + offset, offset, job.bounds);
    }
    finish_staging();

    const u32 team_bits = lowest_bit(job.team), member = threadIdx.x & (job.team - 1);
    const u32 turns = (len - member + job.team - 1) >> team_bits;
#pragma unroll 1
    for (u32 batch = 0; batch < count; batch += THREADS >> team_bits) {
        const u32 number = batch + (threadIdx.x >> team_bits);
        const u32 origin = skew(start) + min(number, count - 1) * pitch;
        Leader leader = Leader::none();
#pragma unroll 4
        for (u32 turn = 0; turn < turns; ++turn) {
            const Pack<1> element = {staged<Bits>(origin + (member + turn * job.team) * step)};
            leader.offer(job.slices.order.keys(element), 0, turn);
        }
        const Rank own = Rank::of(leader.key(), member + leader.turn() * job.team);
        const u32 index = best_of_lanes(own, job.team).position();
        if (member != 0 || number >= count) continue;
        job.slices.write(first.values + number * job.row_steps.values,
                         first.indices + number * job.row_steps.indices,
                         staged<Bits>(origin + index * step), index);
    }
}
