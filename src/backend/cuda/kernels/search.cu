/* Split search: screening every feature, searching what that leaves open, and handing the best
 * splits over to the host and to the next wave. */
#include "backend/cuda/kernels/categories.cuh"
#include "backend/cuda/kernels/handover.cuh"
#include "backend/cuda/kernels/screen.cuh"

/* Completes histograms, and settles most features.
 * Mapping: warp = every n_runs-th feature of one node. Siblings' warps are neighbours, so the cells
 *          that both read are fetched once.
 * Traffic: 16 B for each cell, and 16 B more to write each of a larger sibling's.
 * Shared:  one feature's bins for each warp.
 * Order:   decides only which losers are worked out too.
 * Needs:   the wave's counts from before the last kernel, as the two below do. */
QW_EAGER_KERNEL(qw_screen_features, qw_search_args, QW_SEARCH_THREADS, 4) {
    QW_SHARED_ARRAY(screener, screeners, QW_SEARCH_WARPS);
    const int32_t warp = (int32_t)blockIdx.x * QW_SEARCH_WARPS + qw_warp();
    const sharing all = sharing_of(&args, args.n_screen_warps);
    if (threadIdx.x < QW_SEARCH_WARPS)
        begin_scan(&args, all, warp + (int32_t)threadIdx.x, &screeners[threadIdx.x].scan,
                   &screeners[threadIdx.x].screen);
    qw_sync_block();
    if (warp < all.n_searches * all.n_runs)
        screen_run(&screeners[qw_warp()], &args, all, warp);
    else
        qw_take_turn();
}

/* Searches a feature in full, and keeps its best split if that beats the warp's. */
QW_INLINE void search_feature(searcher *self, const qw_search_args *args, int64_t warp,
                              int32_t index, double *best_gain, int32_t *best_feature) {
    const qw_feature *feature = &args->rules.features[index];
    qw_category *order = feature->n_bins <= NEAR_CATEGORIES
                             ? self->categories
                             : args->categories + warp * args->rules.n_set_words * QW_WARP;
    chosen_bins chosen = {NULL, 0};
    qw_sync_warp();
    if (qw_lane() == 0) self->of_feature = qw_no_split();
    if (feature->is_categorical)
        chosen = search_categories(self, index, order);
    else
        search_numbers(self, &args->rules, index);
    qw_sync_warp();

    qw_split split = self->of_feature;
    const qw_search *node = self->scan.node;
    if (qw_marks_live(node) && qw_lane() == 0) node->is_live[index] = split.rule.feature >= 0;
    if (split.rule.feature < 0) return;
    split.gain = qw_weigh_gain(&self->scan, index, split.gain);
    if (!(split.gain > -QW_INFINITY) ||
        !qw_gain_beats(split.gain, index, *best_gain, *best_feature))
        return;
    *best_gain = split.gain;
    *best_feature = index;
    if (qw_lane() == 0) args->found[warp] = split;
    if (feature->is_categorical)
        write_set(feature, chosen, args->found_sets + warp * args->rules.n_set_words);
}

/* Gathers what screening has settled, and searches the features that it has left open.
 * Mapping: as above, with fewer runs.
 * Shared:  a searcher for each warp. */
QW_EAGER_KERNEL(qw_search_features, qw_search_args, QW_SEARCH_THREADS, 2) {
    QW_SHARED_ARRAY(searcher, searchers, QW_SEARCH_WARPS);
    const int32_t warp = (int32_t)blockIdx.x * QW_SEARCH_WARPS + qw_warp();
    const sharing all = sharing_of(&args, args.n_search_warps);
    const int32_t n_screened = all.n_searches * sharing_of(&args, args.n_screen_warps).n_runs;
    if (args.expects_open && threadIdx.x < QW_SEARCH_WARPS)
        begin_scan(&args, all, warp + (int32_t)threadIdx.x, &searchers[threadIdx.x].scan,
                   &searchers[threadIdx.x].screen);
    qw_sync_block();
    if (warp >= all.n_searches * all.n_runs) {
        qw_take_turn();
        return;
    }
    const qw_search *node = &args.searches[warp % all.n_searches];
    const uint8_t *is_open = args.is_open + (int64_t)(warp % all.n_searches) * args.n_features;
    const int32_t n_features = node->tree.n_features;
    int32_t own = warp / all.n_searches + qw_lane() * all.n_runs;
    qw_take_turn();

    bool is_left = own < n_features && is_open[own];
    qw_split best;
    best_of_splits(args.screened, warp, all.n_searches * all.n_runs, n_screened, &best);
    if (qw_lane() == 0) args.found[warp] = best;
    while (qw_warp_any(own < n_features)) {
        if (!args.expects_open && qw_warp_any(is_left) && qw_lane() == 0)
            begin_scan(&args, all, warp, &searchers[qw_warp()].scan, &searchers[qw_warp()].screen);
        const int32_t feature = is_left ? qw_global(node->tree.features)[own] : 0;
        for (uint32_t lanes = qw_ballot(is_left); lanes; lanes &= lanes - 1)
            search_feature(&searchers[qw_warp()], &args, warp,
                           qw_shuffle(feature, qw_lowest_bit(lanes)), &best.gain,
                           &best.rule.feature);
        own += all.n_runs * QW_WARP;
        is_left = own < n_features && is_open[own];
    }
}

/* Reads the next wave from the host's memory, and sends the last one's results there.
 * Mapping: warp = task; then a few warps have the counts; then warp = node; and then
 *          thread = 16 B that are only copied.
 * Shared:  the start of a categorical set for each warp.
 * Order:   the searches of sequels come out in any order, which the host is told. */
QW_EAGER_KERNEL(qw_hand_over, qw_handover_args, QW_HANDOVER_THREADS, 8) {
    QW_SHARED_ARRAY(uint32_t, set_words, QW_HANDOVER_THREADS);
    const int64_t warp = qw_grid_thread() / QW_WARP;
    const int64_t vector =
        qw_grid_thread() - ((int64_t)args.n_tasks + args.n_report_warps) * QW_WARP;
    if (warp < args.n_tasks) {
        prepare_task(&args, (int32_t)warp, set_words + qw_warp() * QW_WARP);
    } else if (vector < 0) {
        report(&args.last, (int32_t)warp - args.n_tasks);
    } else if (vector < args.n_vectors) {
        const uint4 copied = qw_load_pinned((const uint4 *)args.sets + vector);
        qw_take_turn();
        ((uint4 *)args.plan.sets)[vector] = copied;
    } else {
        qw_take_turn();
    }
    QW_FOR_EACH(i, args.most_searches) args.plan.floors[i] = 0;
}
