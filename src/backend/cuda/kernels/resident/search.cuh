/* Split search on a pass's slots: a warp takes one feature of one child. The lighter child's sums
 * are in the slots, and the other's are its parent's less those. */
#ifndef QW_KERNELS_RESIDENT_SEARCH_CUH
#define QW_KERNELS_RESIDENT_SEARCH_CUH

#include "backend/cuda/kernels/resident/levels.cuh"
#include "backend/cuda/kernels/resident/numbers.cuh"

QW_INLINE void search_pass(const qw_resident_args *args, qw_resident_search *searches,
                           int32_t n_items) {
    const int32_t n_searches = n_items << has_siblings();
    if (args->out.n_set_words) {
        const uint32_t categorical =
            qw_ballot(qw_lane() < n_searches && !(qw_lane() & has_siblings()) &&
                      features_of(args)[searches[qw_lane()].item.place].is_categorical);
        if (categorical) order_categories(args, searches, categorical);
    }
    QW_NO_UNROLL
    for (int32_t index = qw_warp(); index < n_searches; index += N_WARPS) {
        qw_resident_search *own = &searches[index];
        const qw_word_feature feature = features_of(args)[own->item.place];
        const bool is_heavy = index & has_siblings();
        if (own->n_sweeps == 0) continue;
        if (feature.is_categorical)
            search_order(args, own, is_heavy);
        else if (feature.n_bins <= QW_FEW_BINS)
            search_bins(args, own, is_heavy, 1);
        else
            search_bins(args, own, is_heavy, LANE_POSITIONS);
    }
}

#endif
