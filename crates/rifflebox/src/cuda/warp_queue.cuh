// A queue in shared memory that turns a warp's scattered finds into full warps of work.
#pragma once
#include "prelude.cuh"

// All lanes call every method together. `CAPACITY` is a power of two.
template <u32 CAPACITY>
class WarpQueue {
  public:
    DEVICE explicit WarpQueue(u32 (&slots)[CAPACITY]) : slots(slots) {}

    DEVICE u32 size() const { return tail - head; }

    DEVICE void push_if(bool wanted, u32 value) {
        const u32 pushing = lanes_where(wanted);
        if (wanted) slots[(tail + lanes_before(pushing)) % CAPACITY] = value;
        tail += __popc(pushing);
    }

    // The oldest values, one to a lane, and `NONE` for the lanes left over.
    DEVICE u32 pop() {
        __syncwarp();
        const u32 value = lane() < size() ? slots[(head + lane()) % CAPACITY] : NONE;
        head += min(size(), WARP);
        __syncwarp();
        return value;
    }

  private:
    u32* slots;
    u32 head = 0;
    u32 tail = 0;
};
