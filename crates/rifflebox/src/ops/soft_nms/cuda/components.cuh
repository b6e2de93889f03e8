// The connected components of "may overlap", by union-find.
//
// A node holds its parent plus one, or zero if it is a root. A root only ever gets a lower node for
// its parent, so there are no cycles, and the root of a component is its lowest node.
#pragma once
#include "tree.cuh"

struct Components {
    u32* parents;  // `CROWDS` nodes, and then one for each rank.

    DEVICE u32 root_of(u32 node) const {
        for (u32 child = NONE;;) {
            const u32 parent = load_relaxed(parents + node);
            if (parent == 0) return node;
            // Any ancestor is as good a parent, and shortens later walks.
            if (child != NONE) store_relaxed(parents + child, parent);
            child = node, node = parent - 1;
        }
    }

    DEVICE void unite(u32 a, u32 b) const {
        while (a != b) {
            const u32 low = min(a, b), parent = atomicCAS(parents + max(a, b), 0, low + 1);
            if (parent == 0) return;
            a = root_of(parent - 1), b = low;
        }
    }

    // A warp unites a box with its neighbours. Visiting all of a crowd would be quadratic, so a
    // long search ends by joining a node for the crowds of its group. Of any two neighbours, one
    // then finds the other, or both join that.
    DEVICE void link(const Job& job, u32 rank, Finds finds) const {
        constexpr u32 MOST_EFFORT = 128;
        const Query query(job, rank);
        TreeSearch search(job, query, 0, job.count, {});
        for (u32 own = CROWDS + rank; search.fill(finds);) {
            const u32 other = finds.pop();
            const bool gives_up = search.effort() >= MOST_EFFORT;
            const u32 root = root_of(gives_up        ? query.tag % CROWDS
                                     : other == NONE ? own
                                                     : CROWDS + other);
            const u32 lowest = warp_min(min(root, own));
            if (lane() == 0) unite(own, lowest);
            unite(root, lowest);
            if (gives_up) return;
            own = lowest;
        }
    }
};
