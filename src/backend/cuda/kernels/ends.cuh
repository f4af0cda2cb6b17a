/* A categorical split takes its bins from one end of their order, and only so many. So a warp drops
 * the middle before it sorts, going by the upper halves of the keys. */
#ifndef QW_KERNELS_ENDS_CUH
#define QW_KERNELS_ENDS_CUH

#include "backend/cuda/kernels/device.cuh"
#include "math/split.h"

enum { SPARE_CATEGORIES = 8 }; /* a few too many cost less to sort than to tell apart */

/* How far a bin lies from the front of the order, or from the back. */
QW_INLINE uint32_t depth_of(const qw_category *category, int32_t from_back) {
    return (uint32_t)(category->key >> 32) ^ (uint32_t)-from_back;
}

/* An end is the bins down to `depth`, of which there are enough; under `shallow` there are not. */
typedef struct order_end {
    uint32_t shallow;
    uint32_t depth;
    int32_t count;
} order_end;

QW_INLINE uint32_t middle_of(order_end own) {
    return own.shallow + (own.depth - own.shallow) / 2;
}

QW_INLINE bool is_settled(order_end own, int32_t n_wanted) {
    return own.shallow >= own.depth || own.count <= n_wanted + SPARE_CATEGORIES;
}

/* Each lane knows the shallowest of its own bins, so 32 bins lie no deeper than the last of those.
 */
QW_INLINE order_end first_guess(uint32_t shallowest, int32_t count, int32_t n_wanted) {
    const order_end own = {qw_warp_min(shallowest),
                           qw_warp_max(n_wanted <= QW_WARP ? shallowest : ~0U), count};
    return own;
}

/* Bisects for both ends at once. */
QW_INLINE void find_ends(const qw_category *order, int32_t count, int32_t n_wanted,
                         order_end *ends) {
    uint32_t shallowest[2] = {~0U, ~0U};
    for (int32_t i = qw_lane(); i < count; i += QW_WARP) {
        shallowest[0] = QW_MIN(shallowest[0], depth_of(&order[i], 0));
        shallowest[1] = QW_MIN(shallowest[1], depth_of(&order[i], 1));
    }
    ends[0] = first_guess(shallowest[0], count, n_wanted);
    ends[1] = first_guess(shallowest[1], count, n_wanted);
    while (!is_settled(ends[0], n_wanted) || !is_settled(ends[1], n_wanted)) {
        int32_t n_within[2] = {0, 0};
        for (int32_t i = qw_lane(); i < count; i += QW_WARP) {
            n_within[0] += depth_of(&order[i], 0) <= middle_of(ends[0]);
            n_within[1] += depth_of(&order[i], 1) <= middle_of(ends[1]);
        }
        QW_UNROLL
        for (int32_t side = 0; side < 2; side++) {
            const int32_t total = qw_warp_sum(n_within[side]);
            if (total < n_wanted)
                ends[side].shallow = middle_of(ends[side]) + 1;
            else
                ends[side].depth = middle_of(ends[side]), ends[side].count = total;
        }
    }
}

/* Keeps at least the first and last `n_wanted` of the bins, and returns how many are left. They
 * move to `near` if it has room for them. */
QW_INLINE int32_t keep_ends(qw_category **order, int32_t count, int32_t n_wanted, qw_category *near,
                            int32_t near_capacity) {
    if (count / 4 <= n_wanted) return count;
    const qw_category *all = *order;
    order_end ends[2];
    qw_sync_warp();
    find_ends(all, count, n_wanted, ends);
    if (ends[0].count + ends[1].count <= near_capacity) *order = near;
    int32_t n_kept = 0;
    for (int32_t first = 0; first < count; first += QW_WARP) {
        const qw_category own = all[QW_MIN(first + qw_lane(), count - 1)];
        const bool is_kept = first + qw_lane() < count && (depth_of(&own, 0) <= ends[0].depth ||
                                                           depth_of(&own, 1) <= ends[1].depth);
        const uint32_t kept = qw_ballot(is_kept);
        qw_sync_warp();
        if (is_kept) (*order)[n_kept + qw_popcount(kept & qw_lanes_below())] = own;
        n_kept += qw_popcount(kept);
    }
    return n_kept;
}

#endif
