// The windows of crops, and where each begins among the pixels.
//
// One block takes the boxes a thread each, and adds up their areas as it goes. It either reports
// the total to the host, which needs it to allocate the pixels, or writes windows and offsets.
#include "job.cuh"

struct Sums {
    // Of this thread and those before it.
    u64 running;
    u64 total;
};

// The areas of one block's windows cannot overflow, as each is at most 2^48.
DEVICE Sums block_sums(u64 area) {
    __shared__ u64 of_warps[THREADS / WARP];
    Sums sums = {warp_running_sum(area), 0};
    if (lane() == WARP - 1) of_warps[warp()] = sums.running;
    __syncthreads();
#pragma unroll
    for (u32 other = 0; other < THREADS / WARP; ++other) {
        if (other < warp()) sums.running += of_warps[other];
        sums.total += of_warps[other];
    }
    __syncthreads();
    return sums;
}

KERNEL(THREADS, 1) lay_out(PARAMETER Job job) {
    u64 earlier = 0;
    for (u32 first = 0; first < job.count; first += THREADS) {
        const u32 object = first + threadIdx.x;
        const Window window = object < job.count ? job.window(object) : Window{};
        const Sums sums = block_sums(window.area());
        if (object < job.count && !job.report) {
            job.windows.at<i64>(object, 0) = window.left;
            job.windows.at<i64>(object, 1) = window.top;
            job.windows.at<i64>(object, 2) = window.left + window.width;
            job.windows.at<i64>(object, 3) = window.top + window.height;
            job.offsets.at<i64>(object + 1) = smaller(earlier + sums.running, MAX_OFFSET);
        }
        earlier = smaller(earlier + sums.total, MAX_OFFSET);
    }
    if (threadIdx.x != 0) return;
    if (job.report) {
        job.report->publish(earlier);
    } else {
        job.offsets.at<i64>(0) = 0;
    }
}
