// Narrow pieces, a band of rows to a block.
//
// One row of a narrow piece is less than a vector, but a band of its rows is a long run, and so is
// that band of the whole. To join, a block stages its band of every piece, and picks the whole's
// band from them by a table of columns. To cut, it stages the whole's band and picks each piece's.
#pragma once
#include "picker.cuh"

// A piece, or the stretch of the whole's rows that the pieces cover.
struct Columns {
    u8* data;
    i64 row_step;
    u32 width;
    u32 start;          // Within that stretch.
    u32 offset, pitch;  // In the staging area, for the side that is read.
};

struct BandJob {
    u64 rows;
    u32 band_rows;
    u32 count;
    u32 team_size;  // A team takes one piece at a time.
    u32 table_offset;
    Columns whole;
    Columns pieces[MAX_BANDED];
};

struct Band {
    const BandJob& job;
    u64 first_row;
    u32 rows;

    DEVICE Band(const BandJob& job)
        : job(job),
          first_row(u64(blockIdx.x) * job.band_rows),
          rows(min(job.rows - first_row, u64(job.band_rows))) {}

    DEVICE u8* data(const Columns& columns) const {
        return columns.data + i64(first_row) * columns.row_step;
    }

    template <class Visit>
    DEVICE void for_each_piece(Visit visit) const {
        const u32 shift = lowest_bit(job.team_size);
        const Team team = {threadIdx.x & (job.team_size - 1), job.team_size};
        for (u32 i = threadIdx.x >> shift; i < job.count; i += THREADS >> shift) {
            visit(team, job.pieces[i]);
        }
    }

    // Returns the offset at which the first row is staged.
    DEVICE u32 stage(Team team, const Columns& columns) const {
        const i64 span = i64(job.rows - 1) * columns.row_step;
        const Bounds bounds = {columns.data + min(span, i64(0)),
                               columns.data + max(span, i64(0)) + columns.width};
        const u8* first = data(columns);
        const u32 origin = columns.offset + skew(first);
        const u32 runs = columns.pitch == columns.row_step ? 1 : rows;
        const u32 bytes = columns.width + (rows - runs) * columns.pitch;
        const u32 most_skew = runs == 1 || columns.pitch % VECTOR == 0 ? skew(first) : VECTOR - 1;
        const auto vectors = SmallDivisor::of((most_skew + bytes + VECTOR - 1) / VECTOR);
        stage_runs(team, runs, vectors, bounds, [&](u32 row) {
            return SourceRun{first + row * columns.row_step, bytes, origin + row * columns.pitch};
        });
        return origin;
    }

    // `offset_of(row, column)` is where a unit of these columns is staged.
    template <class Unit, class Offset>
    DEVICE void write(Team team, const Columns& columns, Offset offset_of) const {
        u8* first = data(columns);
        const bool is_dense = columns.row_step == columns.width;
        const u32 runs = is_dense ? 1 : rows, bytes = columns.width * (is_dense ? rows : 1);
        const u32 has_edges =
            (skew(first) | bytes | (is_dense ? 0 : u32(columns.row_step))) % VECTOR;
        const auto width = SmallDivisor::of(columns.width / sizeof(Unit));
        const auto locate = [&](u32 row) {
            return TargetRun{first + row * columns.row_step, bytes, row * width.value};
        };
        const auto place = [&](u32 origin, const auto& units, auto& offsets) {
#pragma unroll
            for (u32 i = 0; i < length(units); ++i) {
                const u32 unit = origin + units[i], row = width.divide(unit);
                offsets[i] = offset_of(row, unit - row * width.value);
            }
        };
        const auto vectors = SmallDivisor::of(max(bytes / VECTOR, 1));
        write_runs<Unit, VECTOR>(team, runs, vectors, has_edges, locate,
                                 picker<Unit>(twist_within_warp<Unit>(), place));
    }
};

template <class Unit>
DEVICE void join_band(const BandJob& job) {
    // For each column of the whole: its piece's pitch, and below that its offset in the first row.
    u32* table = &staged<u32>(job.table_offset);
    const Band band(job);
    band.for_each_piece([&](Team team, const Columns& piece) {
        const u32 origin = band.stage(team, piece);
#pragma unroll 1
        for (u32 column = team.member; column < piece.width / sizeof(Unit); column += team.size) {
            const u32 offset = origin + column * sizeof(Unit);
            table[piece.start / sizeof(Unit) + column] = piece.pitch << 16 | offset;
        }
    });
    finish_staging();
    band.write<Unit>(whole_block(), job.whole, [&](u32 row, u32 column) {
        return (table[column] & 0xffff) + row * (table[column] >> 16);
    });
}

template <class Unit>
DEVICE void cut_band(const BandJob& job) {
    const Band band(job);
    const u32 origin = band.stage(whole_block(), job.whole);
    finish_staging();
    band.for_each_piece([&](Team team, const Columns& piece) {
        band.write<Unit>(team, piece, [&](u32 row, u32 column) {
            return origin + piece.start + row * job.whole.pitch + column * u32(sizeof(Unit));
        });
    });
}
