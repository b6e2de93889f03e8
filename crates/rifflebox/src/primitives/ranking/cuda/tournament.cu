// topk of short slices, for a small k: a tournament that is replayed k times.
//
// A warp stages the keys of some slices in shared memory. Each lane owns a segment of one: up to
// eight heats of eight keys, and the final among the heats' winners. The lanes of a slice compare
// their champions, and the best one strikes its own out, and replays one heat and its final.
#include "job.cuh"

constexpr u32 HEAT = 8;
static_assert(SEGMENT <= HEAT * HEAT);

struct TournamentJob {
    Job job;
    u32 team;   // The lanes of a slice, a power of two.
    u32 heats;  // Of a segment.
    u32 pitch;  // From segment to segment, in bytes.
    u32 warp_bytes;
    bool are_interleaved;  // Then neighbouring lanes read and write neighbouring slices.
    SmallDivisor staged_together, written_together;

    // Splits an item's number into a slice and a place in that.
    DEVICE uint2 split(u32 item, SmallDivisor together) const {
        const u32 outer = together.divide(item), inner = item - outer * together.value;
        return are_interleaved ? uint2{inner, outer} : uint2{outer, inner};
    }
};

template <u32 N>
struct alignas(N == 1 ? sizeof(Key) : 16) Keys {
    Key of[N];
};

struct Winner {
    Key key;
    u32 place;
};

// The first of the largest keys whose bits are set in `alive`. If none is, the key is zero.
DEVICE Winner play(const Keys<HEAT> keys, u32 alive) {
    Winner winner = {0, 0};
#pragma unroll
    for (u32 i = HEAT; i-- > 0;) {
        if ((alive >> i & 1) && keys.of[i] >= winner.key) winner = {keys.of[i], i};
    }
    return winner;
}

// A lane's keys, after which lie those of its final.
struct Segment {
    Keys<HEAT>*heats, *final;
    u64 alive;
    u32 live_heats = 0;
    u32 places = 0;  // Of each heat's winner, in four bits.

    DEVICE void play_heat(u32 heat) {
        const u32 runners = u8(alive >> heat * HEAT);
        const Winner winner = play(heats[heat], runners);
        final->of[heat] = winner.key;
        live_heats = (live_heats & ~(1u << heat)) | u32(runners != 0) << heat;
        places = (places & ~(15u << 4 * heat)) | winner.place << 4 * heat;
    }

    DEVICE Rank champion(u32 first) const {
        const Winner winner = play(*final, live_heats);
        const u32 position = first + winner.place * HEAT + (places >> 4 * winner.place & 15);
        return live_heats ? Rank::of(winner.key, position) : Rank{};
    }
};

template <u32 N>
DEVICE void stage(const TournamentJob& plan, const Slice* slices, u32 count, u8* segments) {
    constexpr u32 LOADS = N * SIZE > 16 ? STAGE_LOADS / 2 : STAGE_LOADS;
    const Job& job = plan.job;
    const u32 items = (plan.are_interleaved ? plan.staged_together.value : count) * (job.len / N);
#pragma unroll 1
    for (u32 next = lane(); next < items; next += LOADS * WARP) {
        Pack<N> packs[LOADS];
        u32 targets[LOADS];
#pragma unroll
        for (u32 i = 0; i < LOADS; ++i) {
            const auto [slice, pack] = plan.split(next + i * WARP, plan.staged_together);
            const u32 position = pack * N, segment = slice * plan.team + position / SEGMENT;
            targets[i] = NONE;
            if (slice >= count || position >= job.len) continue;
            targets[i] = segment * plan.pitch + position % SEGMENT * sizeof(Key);
            packs[i] = Pack<N>::at(job.source(slices[slice], position));
        }
#pragma unroll
        for (u32 i = 0; i < LOADS; ++i) {
            const Pack<N> packed = job.slices.order.keys(packs[i]);
            Keys<N> keys;
#pragma unroll
            for (u32 j = 0; j < N; ++j) keys.of[j] = packed[j];
            if (targets[i] != NONE) *reinterpret_cast<Keys<N>*>(segments + targets[i]) = keys;
        }
    }
}

template <u32 N>
DEVICE void rank_by_tournament(const TournamentJob& plan) {
    extern __shared__ uint4 shared[];
    wait_for_earlier_work();
    const Job& job = plan.job;
    u8* const segments = reinterpret_cast<u8*>(shared) + warp() * plan.warp_bytes;
    const u32 team_bits = lowest_bit(plan.team), room = WARP >> team_bits;
    Slice* const slices = reinterpret_cast<Slice*>(segments + WARP * plan.pitch);
    u16* const winners = reinterpret_cast<u16*>(slices + room);  // [place][slice]

    const u64 first = (u64(blockIdx.x) * (THREADS / WARP) + warp()) * room;
    if (first >= job.slices.count) return;
    const u32 count = min(job.slices.count - first, u64(room));
    if (lane() < count) slices[lane()] = job.slices.find(first + lane());
    __syncwarp();
    stage<N>(plan, slices, count, segments);
    __syncwarp();

    const u32 own_slice = lane() >> team_bits, start = (lane() & (plan.team - 1)) * SEGMENT;
    const u32 own_len = own_slice < count && start < job.len ? min(job.len - start, SEGMENT) : 0;
    auto* const heats = reinterpret_cast<Keys<HEAT>*>(segments + lane() * plan.pitch);
    Segment segment = {heats, heats + plan.heats, own_len ? ~0ull >> (64 - own_len) : 0};
#pragma unroll 2
    for (u32 heat = 0; heat < plan.heats; ++heat) segment.play_heat(heat);
#pragma unroll 1
    for (u32 place = 0; place < job.k; ++place) {
        const u32 position = best_of_lanes(segment.champion(start), plan.team).position();
        if (position - start >= own_len) continue;
        winners[place * room + own_slice] = position;
        segment.alive ^= 1ull << (position - start);
        segment.play_heat((position - start) / HEAT);
    }
    __syncwarp();

    const u32 items = (plan.are_interleaved ? room : count) * job.k;
#pragma unroll 2
    for (u32 item = lane(); item < items; item += WARP) {
        const auto [slice, place] = plan.split(item, plan.written_together);
        if (slice >= count) continue;
        const u32 position = winners[place * room + slice];
        const u8* keys = segments + (slice * plan.team + position / SEGMENT) * plan.pitch;
        const Key key = reinterpret_cast<const Key*>(keys)[position % SEGMENT];
        job.write(slices[slice], place, key, position);
    }
}

KERNEL(THREADS, 12) by_packs(PARAMETER TournamentJob plan) {
    rank_by_tournament<PACK>(plan);
}

KERNEL(THREADS, 12) by_elements(PARAMETER TournamentJob plan) {
    rank_by_tournament<1>(plan);
}
