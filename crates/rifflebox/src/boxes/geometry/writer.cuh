// Writing a row of numbers for each box: the twin of writer.rs.
#pragma once
#include "prelude.cuh"

template <u32 N>
struct Numbers {
    double values[N];

    DEVICE double& operator[](u32 column) { return values[column]; }
    DEVICE double operator[](u32 column) const { return values[column]; }

    DEVICE static Numbers of(const Array& boxes, u32 row) {
        Numbers numbers;
        boxes.load_row(numbers.values, row);
        return numbers;
    }
};

struct BoxWriter {
    void* address;
    i64 row_stride, pair_stride, column_stride;
    bool is_f32;

    DEVICE bool exists() const { return address != nullptr; }

    template <u32 N>
    DEVICE void write(u32 row, const Numbers<N>& numbers) const {
#pragma unroll
        for (u32 column = 0; column < N; ++column) {
            const i64 at = row * row_stride + column / 2 * pair_stride + column % 2 * column_stride;
            if (is_f32) {
                static_cast<float*>(address)[at] = numbers[column];
            } else {
                static_cast<double*>(address)[at] = numbers[column];
            }
        }
    }
};
