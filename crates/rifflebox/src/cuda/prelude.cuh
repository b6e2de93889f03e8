// What every kernel file needs. NVRTC has no headers, so this stands in for them.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;

#define DEVICE __device__ __forceinline__

// A kernel is a template, so that NVRTC compiles only the one that it is asked for.
#ifdef EVERY_KERNEL
#define ON_DEMAND
#else
#define ON_DEMAND template <class = void>
#endif

// Declares a kernel. Its one parameter is the twin of a host struct, and is never copied.
#define KERNEL(threads, blocks_per_multiprocessor) \
    ON_DEMAND __global__ void __launch_bounds__(threads, blocks_per_multiprocessor)
#define PARAMETER const __grid_constant__

// Opens a kernel that `launch_early` starts. Such a kernel must not read through `__ldg`, which the
// compiler may move ahead of the wait.
DEVICE void wait_for_earlier_work() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" : : : "memory");
#endif
}

// By value, since a copy from memory would go byte by byte.
template <class To, class From>
DEVICE To bit_cast(From from) {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    memcpy(&to, &from, sizeof(To));
    return to;
}

constexpr u32 WARP = 32;
constexpr u32 ALL_LANES = 0xffffffffu;

// An index that names nothing.
constexpr u32 NONE = 0xffffffffu;

DEVICE u32 lane() {
    return threadIdx.x % WARP;
}
DEVICE u32 warp() {
    return threadIdx.x / WARP;
}
DEVICE u32 lanes_where(bool vote) {
    return __ballot_sync(ALL_LANES, vote);
}
DEVICE u32 lowest_bit(u32 bits) {
    return __ffs(bits) - 1;
}

// How many of the lanes in `lanes` come before this one.
DEVICE u32 lanes_before(u32 lanes) {
    return __popc(lanes & ((1u << lane()) - 1));
}

DEVICE float infinity() {
    return __uint_as_float(0x7f800000u);
}

// These treat NaN and zeros as the CPU's `smaller` and `larger` do.
template <class T>
DEVICE T smaller(T a, T b) {
    return a < b ? a : b;
}

template <class T>
DEVICE T larger(T a, T b) {
    return a > b ? a : b;
}

template <class T, class Combine>
DEVICE T warp_reduce(T value, Combine combine) {
#pragma unroll
    for (u32 distance = WARP / 2; distance > 0; distance /= 2) {
        value = combine(value, __shfl_xor_sync(ALL_LANES, value, distance));
    }
    return value;
}

template <class T>
DEVICE T warp_min(T value) {
    return warp_reduce(value, [](T a, T b) { return min(a, b); });
}

template <class T>
DEVICE T warp_max(T value) {
    return warp_reduce(value, [](T a, T b) { return max(a, b); });
}

#if __CUDA_ARCH__ >= 800
DEVICE u32 warp_sum(u32 value) {
    return __reduce_add_sync(ALL_LANES, value);
}
DEVICE u32 warp_min(u32 value) {
    return __reduce_min_sync(ALL_LANES, value);
}
DEVICE u32 warp_max(u32 value) {
    return __reduce_max_sync(ALL_LANES, value);
}
#else
DEVICE u32 warp_sum(u32 value) {
    return warp_reduce(value, [](u32 a, u32 b) { return a + b; });
}
#endif

// The sum over this lane and those before it.
template <class T>
DEVICE T warp_running_sum(T value) {
#pragma unroll
    for (u32 distance = 1; distance < WARP; distance *= 2) {
        const T earlier = __shfl_up_sync(ALL_LANES, value, distance);
        if (lane() >= distance) value += earlier;
    }
    return value;
}

// The sum over the block's threads before this one, plus `total`, which then grows by the sum over
// all. The block has whole warps.
DEVICE u32 sum_before(u32 value, u32& total) {
    __shared__ u32 of_warps[WARP];
    const u32 running = warp_running_sum(value);
    __syncthreads();
    if (lane() == WARP - 1) of_warps[warp()] = running;
    __syncthreads();
    const u32 of_lane = lane() < blockDim.x / WARP ? of_warps[lane()] : 0;
    const u32 before = total + warp_sum(lane() < warp() ? of_lane : 0) + running - value;
    total += warp_sum(of_lane);
    return before;
}

// Accesses to global words that other blocks of the same launch read or write.
DEVICE u32 load_relaxed(const u32* address) {
    u32 value;
    asm volatile("ld.relaxed.gpu.u32 %0, [%1];" : "=r"(value) : "l"(address));
    return value;
}

DEVICE u32 load_acquire(const u32* address) {
    u32 value;
    asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
    return value;
}

DEVICE void store_relaxed(u32* address, u32 value) {
    asm volatile("st.relaxed.gpu.u32 [%0], %1;" : : "l"(address), "r"(value));
}

// Counts this block among `blocks`, and tells all its threads if it is the last. That one sees what
// the others wrote, and has set the counter back to zero.
DEVICE bool is_last_block(u32* counter, u32 blocks) {
    bool is_last = false;
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence();
        is_last = atomicInc(counter, blocks - 1) == blocks - 1;
        __threadfence();
    }
    return __syncthreads_or(is_last);
}

// Host memory that `wait_for_early_report` watches.
template <class T>
struct EarlyReport {
    u64 is_published;
    T report;

    DEVICE void publish(const T& value) {
        report = value;
        __threadfence_system();
        *static_cast<volatile u64*>(&is_published) = 1;
    }
};

// In the order of `DType` in dtype.rs.
enum class DType : u32 { Bool, U8, U16, U32, U64, I8, I16, I32, I64, F16, BF16, F32, F64 };

struct f16 {
    u16 bits;

    DEVICE operator float() const {
        float value;
        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
        return value;
    }
};

struct bf16 {
    u16 bits;

    // Written as a shift, this would make the compiler unpack whole vectors early, and spill them.
    DEVICE operator float() const {
        float value;
        asm("mov.b32 %0, {0, %1};" : "=f"(value) : "h"(bits));
        return value;
    }
};

// These round to nearest, ties to even.
DEVICE void round_into(f16& rounded, float value) {
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(rounded.bits) : "f"(value));
}

DEVICE void round_into(bf16& rounded, float value) {
    const u32 bits = __float_as_uint(value);
    rounded.bits = value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

template <class T>
DEVICE void round_into(T& rounded, T value) {
    rounded = value;
}

// A strided vector or matrix whose element type is known only at run time, so that one compiled
// kernel serves all types. `data` is null for an absent array.
struct Array {
    void* data;
    i64 row_stride;
    i64 column_stride;
    DType dtype;

    DEVICE bool has_narrow_floats() const { return dtype >= DType::F16 && dtype <= DType::F32; }

    // Each of these converts `values[i]` from the element at offset `offset_of(i)`. The choice of
    // type stays outside the loop, so that the loads overlap.
    template <class T, u32 N, class Offset>
    DEVICE void load_narrow_floats(T (&values)[N], Offset offset_of) const {
        switch (dtype) {
            case DType::F16: return load_from<f16, float>(values, offset_of);
            case DType::BF16: return load_from<bf16, float>(values, offset_of);
            default: return load_from<float, float>(values, offset_of);
        }
    }

    template <class T, u32 N, class Offset>
    DEVICE void load_integers(T (&values)[N], Offset offset_of) const {
        switch (dtype) {
            case DType::U16: return load_from<u16, i32>(values, offset_of);
            case DType::U32: return load_from<u32, u32>(values, offset_of);
            case DType::U64: return load_from<u64, u64>(values, offset_of);
            case DType::I8: return load_from<i8, i32>(values, offset_of);
            case DType::I16: return load_from<i16, i32>(values, offset_of);
            case DType::I32: return load_from<i32, i32>(values, offset_of);
            case DType::I64: return load_from<i64, i64>(values, offset_of);
            default: return load_from<u8, i32>(values, offset_of);
        }
    }

    template <u32 N, class Offset>
    DEVICE void load_floats(double (&values)[N], Offset offset_of) const {
        if (dtype == DType::F64) return load_from<double, double>(values, offset_of);
        load_narrow_floats(values, offset_of);
    }

    template <u32 N, class Offset>
    DEVICE void load_numbers(double (&values)[N], Offset offset_of) const {
        if (has_narrow_floats()) return load_narrow_floats(values, offset_of);
        if (dtype == DType::F64) return load_from<double, double>(values, offset_of);
        load_integers(values, offset_of);
    }

    // As `float`, the elements must be floats of at most 32 bits.
    template <u32 N, class Offset>
    DEVICE void load_numbers(float (&values)[N], Offset offset_of) const {
        load_narrow_floats(values, offset_of);
    }

    template <class Real, u32 N>
    DEVICE void load_row(Real (&values)[N], u32 row) const {
        if constexpr (N == 4 && sizeof(Real) == 4) {
            // Scattered rows cost as much for each load as for a whole vector.
            if (dtype == DType::F32 && column_stride == 1 &&
                (u64(data) / 4 | row_stride) % 4 == 0) {
                const float4 vector = *reinterpret_cast<const float4*>(&at<float>(row));
                values[0] = vector.x, values[1] = vector.y, values[2] = vector.z,
                values[3] = vector.w;
                return;
            }
        }
        load_numbers(values, [&](u32 i) { return row * row_stride + i * column_stride; });
    }

    template <class T>
    DEVICE T& at(u32 row, u32 column = 0) const {
        return static_cast<T*>(data)[row * row_stride + column * column_stride];
    }

  private:
    template <class Stored, class Widened, class T, u32 N, class Offset>
    DEVICE void load_from(T (&values)[N], Offset offset_of) const {
#pragma unroll
        for (u32 i = 0; i < N; ++i) {
            const Stored stored = static_cast<const Stored*>(data)[offset_of(i)];
            values[i] = T(Widened(stored));
        }
    }
};
