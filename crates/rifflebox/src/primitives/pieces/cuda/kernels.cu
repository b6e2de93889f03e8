// The kernels of concat and split. Those with a number are for units of that many bytes.
#include "bands.cuh"
#include "batch.cuh"

// The narrowest units need more registers.
#define KERNELS(bytes, Unit)                                                 \
    KERNEL(THREADS, bytes < 2 ? 4 : 6) join_##bytes(PARAMETER BandJob job) { \
        wait_for_earlier_work();                                             \
        join_band<Unit>(job);                                                \
    }                                                                        \
    KERNEL(THREADS, bytes < 2 ? 4 : 6) cut_##bytes(PARAMETER BandJob job) {  \
        wait_for_earlier_work();                                             \
        cut_band<Unit>(job);                                                 \
    }

KERNELS(1, u8)
KERNELS(2, u16)
KERNELS(4, u32)
KERNELS(8, u64)
KERNELS(16, uint4)

KERNEL(THREADS, 8) batch(PARAMETER BatchJob job) {
    wait_for_earlier_work();
    copy_batch(job);
}
