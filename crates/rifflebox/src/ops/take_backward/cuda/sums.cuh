// The sums of take_backward, in the documented order and without atomics.
//
// After the sort, a row's terms lie at consecutive places. A thread adds up to 64 of them for a few
// columns. A row with more has partial sums: one at level k covers 64^k places from the row's
// beginning, and adds those of the level below. Within a window of 64^k places, at most one row's
// first partial sum starts, and at most one later one, so two slots a window hold them all.
#pragma once
#include "job.cuh"

constexpr u32 RUN = 1 << RUN_BITS;

// The terms that a thread loads before it adds them. Four need so many registers that an H100 is
// 10% slower.
constexpr u32 DEPTH = 2;

template <class T, u32 N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack {
    T values[N];
};

// The items of `level` that start from the place `from` and before `to`.
struct Terms {
    u32 level, row_begin, from, to;
};

DEVICE u64 slot_of(u32 place, u32 level, u32 row_begin) {
    return 2 * u64(place >> level * RUN_BITS) + (place == row_begin);
}

DEVICE Terms terms_of_row(const Job& job, u32 row) {
    const Span span = job.spans[row];
    u32 level = 0;
    while (span.end - span.begin > u64(RUN) << level * RUN_BITS) ++level;
    return {level, span.begin, span.begin, span.end};
}

// A slot that is not in use has no terms.
DEVICE Terms terms_of_slot(const Job& job, u32 slot) {
    const u32 window = 1 << job.level * RUN_BITS, start = slot / 2 * window;
    const bool is_first = slot % 2;
    const u32 row = job.sorted_keys[is_first ? min(start + window, job.count) - 1 : start];
    if (row >= job.lookup.size) return {};
    const Span span = job.spans[row];
    if (span.end - span.begin <= window || is_first != (span.begin >= start)) return {};
    const u32 from = start + ((span.begin - start) & (window - 1));
    return {job.level - 1, span.begin, from, min(from + window, span.end)};
}

// Elements are of type `T`, `WIDTH` to a column, and are added as `Sum`.
template <class T, class Sum, u32 WIDTH>
struct Summer {
    const Job& job;
    u64 columns[COLUMNS];
    i64 offsets[COLUMNS][2];
    Pack<Sum, WIDTH> sums[COLUMNS];

    DEVICE bool has(u32 column) const { return columns[column] < job.columns; }

    DEVICE Pack<Sum, WIDTH>& partial(u32 level, u64 slot, u32 column) const {
        const auto slots = static_cast<Pack<Sum, WIDTH>*>(job.partials[level - 1]);
        return slots[slot * job.columns + columns[column]];
    }

    // An absent term is +0, which changes no sum that started from +0.
    template <class Term, u32 N>
    DEVICE void add(const Pack<Term, WIDTH> (&terms)[N][COLUMNS]) {
#pragma unroll
        for (u32 i = 0; i < N * COLUMNS * WIDTH; ++i) {
            const u32 term = i / WIDTH / COLUMNS, column = i / WIDTH % COLUMNS;
            sums[column].values[i % WIDTH] += Sum(terms[term][column].values[i % WIDTH]);
        }
    }

    DEVICE void add_gradients(Terms range) {
        // The next positions are on their way while these terms are.
        u32 positions[DEPTH];
        const auto load_positions = [&](u32 place) {
            if (place >= range.to) return;
#pragma unroll
            for (u32 i = 0; i < DEPTH; ++i) positions[i] = job.order[min(place + i, range.to - 1)];
        };
        load_positions(range.from);
        for (u32 place = range.from; place < range.to; place += DEPTH) {
            i64 rows[DEPTH][2];
            job.by_position.offsets(positions, rows);
            load_positions(place + DEPTH);
            Pack<T, WIDTH> terms[DEPTH][COLUMNS] = {};
#pragma unroll
            for (u32 i = 0; i < DEPTH * COLUMNS; ++i) {
                const u32 term = i / COLUMNS, column = i % COLUMNS;
                if (place + term >= range.to || !has(column)) continue;
                const u8* address = job.grad + rows[term][0] + offsets[column][0];
                terms[term][column] = *reinterpret_cast<const Pack<T, WIDTH>*>(address);
            }
            add(terms);
        }
    }

    DEVICE void add_partials(Terms range) {
        constexpr u32 N = DEPTH * sizeof(T) / sizeof(Sum);
        const u32 count = ((range.to - range.from - 1) >> range.level * RUN_BITS) + 1;
        for (u32 done = 0; done < count; done += N) {
            Pack<Sum, WIDTH> terms[N][COLUMNS] = {};
#pragma unroll
            for (u32 i = 0; i < N * COLUMNS; ++i) {
                const u32 term = i / COLUMNS, column = i % COLUMNS;
                if (done + term >= count || !has(column)) continue;
                const u32 place = range.from + ((done + term) << range.level * RUN_BITS);
                const u64 slot = slot_of(place, range.level, range.row_begin);
                terms[term][column] = partial(range.level, slot, column);
            }
            add(terms);
        }
    }

    DEVICE void store(u32 sum) const {
#pragma unroll
        for (u32 column = 0; column < COLUMNS; ++column) {
            if (!has(column)) continue;
            if (job.level > 0) {
                partial(job.level, sum, column) = sums[column];
                continue;
            }
            Pack<T, WIDTH> rounded;
#pragma unroll
            for (u32 i = 0; i < WIDTH; ++i) round_into(rounded.values[i], sums[column].values[i]);
            u8* address = job.out + sum * job.row_step + offsets[column][1];
            *reinterpret_cast<Pack<T, WIDTH>*>(address) = rounded;
        }
    }
};

template <class T, class Sum, u32 WIDTH>
DEVICE void sum_columns(const Job& job) {
    wait_for_earlier_work();
    const u64 item = u64(blockIdx.x) * THREADS + threadIdx.x;
    if (item >= job.items) return;
    Summer<T, Sum, WIDTH> summer = {job};
    u32 sum;
    with_number_type(job.items * COLUMNS, [&](auto zero) {
        using Number = decltype(zero);
        const Number rest = job.together.divide(Number(item)), outer = job.sums.divide(rest);
        sum = rest - outer * Number(job.sums.value);
        const Number lane = Number(item) - (rest - outer) * Number(job.together.value);
        Number numbers[COLUMNS];
#pragma unroll
        for (u32 i = 0; i < COLUMNS; ++i) {
            numbers[i] = lane + i * Number(job.lanes);
            summer.columns[i] = lane < job.lanes ? numbers[i] : job.columns;
        }
        job.by_column.offsets(numbers, summer.offsets);
    });

    const Terms terms = job.level == 0 ? terms_of_row(job, sum) : terms_of_slot(job, sum);
    if (job.level > 0 && terms.from >= terms.to) return;
    if (terms.level == 0) {
        summer.add_gradients(terms);
    } else {
        summer.add_partials(terms);
    }
    summer.store(sum);
}
