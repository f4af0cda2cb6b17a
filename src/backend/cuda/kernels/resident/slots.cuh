/* The slots that an item is summed in: reading, joining and clearing them. */
#ifndef QW_KERNELS_RESIDENT_SLOTS_CUH
#define QW_KERNELS_RESIDENT_SLOTS_CUH

#include "backend/cuda/kernels/resident/share.cuh"
#include "backend/cuda/kernels/stage.cuh"

/* The last warp prepares a pass's searches while the others sum. The one before it, which gets the
 * fewest rows, first posts the offers of the pass before. */
enum { SUMMING_WARPS = N_WARPS - 1, POSTING_WARP = N_WARPS - 2 };

QW_INLINE tally tally_of(uint32_t g, uint32_t h, uint32_t high_g, uint32_t high_h, uint32_t count) {
    const tally own = {
        {(int64_t)((uint64_t)high_g << 32) + (int32_t)g, (int64_t)((uint64_t)high_h << 32 | h)},
        (int32_t)count};
    return own;
}

QW_INLINE tally read_slot(const qw_resident_args *args, const uint32_t *slot, int32_t stride) {
    return tally_of(slot[0], slot[stride], slot[QW_PLANE_HIGH_G * stride],
                    slot[QW_PLANE_HIGH_H * stride],
                    args->counts_rows ? slot[QW_PLANE_COUNT * stride] : 0);
}

QW_INLINE tally tally_of_warp(tally own) {
    const tally all = {{qw_warp_sum(own.sum.g), qw_warp_sum(own.sum.h)}, qw_warp_sum(own.count)};
    return all;
}

/* For a warp: the sum of an item's slots from `first` on. */
QW_INLINE tally sum_slots(const qw_resident_args *args, item at, int32_t first) {
    const int32_t stride = qw_bin_slots(features_of(args)[at.place].n_bins) + QW_CROWD_SLOTS;
    tally own = {{0, 0}, 0};
    QW_NO_UNROLL
    for (int32_t slot = first + qw_lane(); slot < stride; slot += QW_WARP)
        own = tally_add(own, read_slot(args, scratch_of(args) + at.first_word + slot, stride));
    return tally_of_warp(own);
}

/* A block that has summed a later part of its one item's rows leaves its slots for the first. */
QW_INLINE void send_part(const qw_resident_args *args, item at) {
    uint4 *part = (uint4 *)(args->parts + (int64_t)blockIdx.x * args->part_words);
    const int32_t n_words = qw_slot_words(features_of(args)[at.place], args->counts_rows);
    QW_FOR_EACH_IN_BLOCK(i, n_words / 4) part[i] = ((const uint4 *)scratch_of(args))[i];
}

QW_INLINE void add_parts(const qw_resident_args *args, item at) {
    const uint32_t *parts = args->parts + (int64_t)blockIdx.x * args->part_words;
    const int32_t stride = qw_bin_slots(features_of(args)[at.place].n_bins) + QW_CROWD_SLOTS;
    const int32_t n_parts = state()->n_parts;
    QW_FOR_EACH_IN_BLOCK(index, stride) {
        uint32_t *slot = scratch_of(args) + index;
        tally all = read_slot(args, slot, stride);
        for (int32_t part = 1; part < n_parts; part++)
            all =
                tally_add(all, read_slot(args, parts + (part * args->part_words + index), stride));
        slot[QW_PLANE_G * stride] = (uint32_t)all.sum.g;
        slot[QW_PLANE_H * stride] = (uint32_t)all.sum.h;
        slot[QW_PLANE_HIGH_G * stride] = (uint32_t)((all.sum.g - (int32_t)all.sum.g) >> 32);
        slot[QW_PLANE_HIGH_H * stride] = (uint32_t)(all.sum.h >> 32);
        if (args->counts_rows) slot[QW_PLANE_COUNT * stride] = (uint32_t)all.count;
    }
}

QW_INLINE void clear_slots(const qw_resident_args *args, int32_t n_words) {
    if (qw_warp() >= POSTING_WARP) return;
    QW_NO_UNROLL
    for (int32_t i = (int32_t)threadIdx.x; i < n_words / 4; i += POSTING_WARP * QW_WARP)
        ((uint4 *)scratch_of(args))[i] = make_uint4(0, 0, 0, 0);
}

#endif
