// Merging after NMS, whose index is still there. A dropped box belongs to the best kept box that
// drops it, and stretches that one's hull with atomics, whose order cannot show.
//
// Kept boxes are far fewer, so in a tree they search for what they drop, and claim it. One in a
// crowd gives up, and the boxes that it might have claimed search for their owners themselves.
#include "mean.cuh"
#include "scan.cuh"
#include "tree.cuh"

// A thread for each kept box.
KERNEL(THREADS, 1) seat(PARAMETER MergeJob merge) {
    const u32 place = thread_index();
    if (place >= merge.kept) return;
    const u32 row = merge.nms.out.at<i64>(place);
    merge.owners.at<i64>(row) = place;
    if (merge.hulls != nullptr) merge.hulls[place] = Hull::of(first_hull(shape_at(merge.nms, row)));
}

// A warp for each kept box.
KERNEL(THREADS, NEEDS_CLIPPING ? 2 : 4) claim(PARAMETER MergeJob merge) {
    __shared__ u32 slots[THREADS / WARP][FINDS_CAPACITY];
    const u32 place = blockIdx.x * (THREADS / WARP) + warp();
    if (place >= merge.kept) return;
    const Job& job = merge.nms;
    const u32 rank = job.ranks[job.out.at<i64>(place)];
    Finds finds(slots[warp()]);
    TreeSearch search(job, Query(job, rank), rank + 1, job.count, {});
    search.keep_dropped();
    while (search.fill(finds)) {
        if (search.effort() >= EFFORT_OF_A_CROWD) {
            if (lane() == 0) atomicMax(merge.best_to_give_up, ~rank);
            return;
        }
        const u32 other = finds.pop();
        if (other != NONE && would_drop(job, rank, other))
            atomicMax(merge.owner_by_rank + other, ~rank);
    }
}

// Some kept box drops this one, unless it was left out. So the worst of those that may is never
// compared: it is the answer if no other is. That is mostly the only one.
template <class Search>
DEVICE u32 best_dropper(const Job& job, u32 rank, Finds finds) {
    Search search(job, Query(job, rank), 0, rank, {});
    u32 best = rank;
    i32 worst = -1;
    while (search.fill(finds)) {
        const u32 found = finds.pop();
        const bool may_drop =
            found < best && job.states[found] == KEPT && job.group_at(found) == job.group_at(rank);
        if (!lanes_where(may_drop)) continue;
        i32 other = may_drop ? i32(found) : -1;
        const i32 last = warp_max(other);
        if (last > worst) {
            if (other == last) other = worst;
            worst = last;
        }
        const bool drops = other >= 0 && would_drop(job, other, rank);
        best = warp_min(drops ? u32(other) : best);
        search.stop_at(best);
    }
    return best == rank && worst >= 0 ? u32(worst) : best;
}

// A warp for each rank.
template <class Search>
DEVICE void find_owner(const MergeJob& merge) {
    __shared__ u32 slots[THREADS / WARP][FINDS_CAPACITY];
    const Job& job = merge.nms;
    const u32 rank = blockIdx.x * (THREADS / WARP) + warp();
    if (rank >= job.count || job.states[rank] == KEPT) return;
    if (Search::STRIKES && merge.owner_by_rank[rank] >= *merge.best_to_give_up) return;
    const u32 owner = best_dropper<Search>(job, rank, Finds(slots[warp()]));
    if (lane() == 0 && owner != rank) merge.owner_by_rank[rank] = ~owner;
}

KERNEL(THREADS, NEEDS_CLIPPING ? 2 : 4) find_by_scan(PARAMETER MergeJob merge) {
    find_owner<Scan>(merge);
}

KERNEL(THREADS, NEEDS_CLIPPING ? 2 : 4) find_by_tree(PARAMETER MergeJob merge) {
    find_owner<TreeSearch>(merge);
}

// A thread for each rank.
KERNEL(THREADS, 1) join(PARAMETER MergeJob merge) {
    const Job& job = merge.nms;
    const u32 rank = thread_index();
    if (rank >= job.count || job.states[rank] == KEPT) return;
    const u32 owner = ~merge.owner_by_rank[rank];
    // A box that was left out has an empty shape, so nothing drops it.
    const i64 place = owner == NONE ? -1 : merge.owners.at<i64>(job.rows[owner]);
    merge.owners.at<i64>(job.rows[rank]) = place;
    if (place < 0 || merge.hulls == nullptr) return;

    // In a crowd, most boxes lie inside the hull so far and need no atomic. A stale one is smaller.
    Hull& hull = merge.hulls[place];
    const Hull own = Hull::of(cover_of(job.shapes[owner], job.shapes[rank])), known = hull;
    if (own.x1 < known.x1) atomicMin(&hull.x1, own.x1);
    if (own.y1 < known.y1) atomicMin(&hull.y1, own.y1);
    if (own.x2 > known.x2) atomicMax(&hull.x2, own.x2);
    if (own.y2 > known.y2) atomicMax(&hull.y2, own.y2);
}

// A thread for each kept box.
KERNEL(THREADS, 1) write_hulls(PARAMETER MergeJob merge) {
    const Job& job = merge.nms;
    const u32 place = thread_index();
    if (place >= merge.kept) return;
    const u32 row = job.out.at<i64>(place);
    const Hull hull = merge.hulls[place];
    const Cover cover = {real(hull.x1), real(hull.y1), real(hull.x2), real(hull.y2)};
    merge.boxes.write(place,
                      grown(shape_at(job, row), Row::of(job.boxes, row), cover, job.geometry));
}
