/* Split search. */
#include "backend/cuda/grow_args.h"
#include "backend/cuda/kernels/categories.cuh"

/* The sibling's warp may be writing its absent cell meanwhile, so that one is never read. */
QW_INLINE void complete_plane(const qw_search *node, const qw_feature *feature, int32_t plane,
                              qw_sum total) {
    qw_sum *cells = qw_global(node->cells) + plane + feature->first_cell;
    const bool subtracts = node->sibling != NULL;
    const qw_sum *sibling =
        subtracts ? qw_global(node->sibling) + plane + feature->first_cell : cells;
    const int32_t n_bins = feature->n_bins;
    const int32_t absent_bin = feature->absent_bin;
    const qw_sum zero = {0, 0};
    if (!subtracts && absent_bin < 0) return;
    qw_sum others = zero;
    for (int32_t first = qw_lane(); first < n_bins; first += CHUNK_POSITIONS) {
        qw_sum loaded[LANE_POSITIONS]; /* all the loads go before any store, so they overlap */
        QW_UNROLL
        for (int32_t k = 0, bin = first; k < LANE_POSITIONS; k++, bin += QW_WARP) {
            const bool is_stored = bin < n_bins && bin != absent_bin;
            loaded[k] = qw_sum_subtract(is_stored ? cells[bin] : zero,
                                        is_stored && subtracts ? sibling[bin] : zero);
        }
        QW_UNROLL
        for (int32_t k = 0, bin = first; k < LANE_POSITIONS; k++, bin += QW_WARP) {
            if (subtracts && bin < n_bins && bin != absent_bin) cells[bin] = loaded[k];
            others = qw_sum_add(others, loaded[k]);
        }
    }
    if (absent_bin < 0) return;
    const qw_sum all_others = {qw_warp_sum(others.g), qw_warp_sum(others.h)};
    if (qw_lane() == 0) cells[absent_bin] = qw_sum_subtract(total, all_others);
}

QW_INLINE void complete_feature(const qw_split_rules *rules, const qw_scan *scan, int32_t index) {
    const qw_search *node = qw_global(scan->node);
    const qw_sum count = {0, scan->total.count};
    QW_NO_UNROLL
    for (int32_t is_counts = 0; is_counts <= (rules->count_plane > 0); is_counts++)
        complete_plane(node, &rules->features[index], is_counts * rules->count_plane,
                       is_counts ? count : scan->total.sum);
    if (rules->unpaid_plane && node->sibling && qw_lane() == 0)
        node->cells[rules->unpaid_plane + index].h -= node->sibling[rules->unpaid_plane + index].h;
    qw_sync_warp();
}

/* Weighs the best split of the feature in hand, and keeps it if it is the warp's best. */
QW_NO_INLINE void keep_feature(searcher *self, const qw_search_args *args, bool is_from_back) {
    qw_split split = self->of_feature;
    const qw_feature *feature = &args->rules.features[split.rule.feature];
    split.gain = qw_weigh_gain(&self->scan, split.rule.feature, split.gain);
    const bool is_best = split.gain > self->best_gain;
    qw_sync_warp();
    if (!is_best) return;
    if (qw_lane() == 0) {
        args->found[self->warp] = split;
        self->best_gain = split.gain;
        self->rival = qw_screen_rival(&self->screen, &self->scan, split.gain);
    }
    if (feature->is_categorical)
        write_set(feature, &split, self->keys, is_from_back,
                  args->found_sets + (int64_t)self->warp * args->rules.n_set_words);
}

QW_NO_INLINE void begin_search(searcher *self, const qw_search_args *args, int32_t warp) {
    self->scan =
        qw_scan_begin(&args->rules, &args->searches[warp % args->n_searches], args->counts);
    self->screen = qw_screen_begin(&self->scan);
    self->keys = args->keys + (int64_t)warp * args->rules.n_set_words * QW_WARP;
    self->warp = warp;
    self->best_gain = -QW_INFINITY;
    self->rival = 0;
    args->found[warp] = qw_no_split();
}

/* Completes histograms and finds their best splits.
 * Mapping: warp = every n_runs-th feature of one node. Siblings' warps are neighbours, so the cells
 *          that both read are fetched once.
 * Traffic: 16 B for each cell, and 32 B more for each of a larger sibling's.
 * Shared:  a searcher for each warp.
 * Order:   a run's features ascend, so of equal gains the first stays. */
QW_KERNEL(qw_search_features, qw_search_args, QW_SEARCH_THREADS, 5) {
    QW_SHARED_ARRAY(searcher, searchers, QW_SEARCH_WARPS);
    const int32_t warp = (int32_t)blockIdx.x * QW_SEARCH_WARPS + qw_warp();
    const int32_t run = warp / args.n_searches;
    if (run >= args.n_runs) return;
    const qw_search *node = &args.searches[warp % args.n_searches];
    searcher *self = &searchers[qw_warp()];
    if (qw_lane() == 0) begin_search(self, &args, warp);

    for (int32_t i = run; i < node->tree.n_features; i += args.n_runs) {
        const int32_t index = qw_global(node->tree.features)[i];
        const bool was_live = !node->was_live || qw_global(node->was_live)[index];
        qw_sync_warp();
        if (qw_lane() == 0) self->of_feature = qw_no_split();
        if (was_live || args.rules.keeps_dead) complete_feature(&args.rules, &self->scan, index);
        if (node->scope != QW_SEARCH_ALL && node->scope != index) continue;
        bool is_dismissed = false;
        bool is_from_back = false;
        if (was_live && args.rules.features[index].is_categorical)
            is_from_back = search_categories(self, index);
        else if (was_live)
            is_dismissed = search_numbers(self, &args.rules, index);
        qw_sync_warp();
        const bool has_split = self->of_feature.rule.feature >= 0;
        if (node->scope == QW_SEARCH_ALL && qw_lane() == 0)
            qw_global(node->is_live)[index] = is_dismissed || has_split;
        if (has_split) keep_feature(self, &args, is_from_back);
    }
}

/* Sends each node's best split, and the wave's counts, straight to the host's memory.
 * Mapping: warp = node. */
QW_KERNEL(qw_report_splits, qw_search_args, QW_SEARCH_THREADS, 0) {
    QW_FOR_EACH(task, args.n_tasks) {
        args.host_own_counts[task] = args.own_counts[task];
        args.host_counts[task] = args.counts[task];
    }
    const int32_t search = (int32_t)blockIdx.x * QW_SEARCH_WARPS + qw_warp();
    if (search >= args.n_searches) return;
    double gain = -QW_INFINITY;
    int32_t feature = -1;
    int64_t warp = search;
    for (int64_t run = qw_lane(); run < args.n_runs; run += QW_WARP) {
        const qw_split *found = &args.found[run * args.n_searches + search];
        if (!qw_gain_beats(found->gain, found->rule.feature, gain, feature)) continue;
        gain = found->gain;
        feature = found->rule.feature;
        warp = run * args.n_searches + search;
    }
    warp = qw_shuffle(warp, best_lane(gain, feature));

    qw_split split = args.found[warp];
    if (split.rule.feature >= 0) {
        const qw_scan scan = qw_scan_begin(&args.rules, &args.searches[search], args.counts);
        const int64_t n_words = args.rules.n_set_words;
        qw_split_set_outputs(&scan, &split);
        for (int32_t i = qw_lane(); i < qw_set_words(&args.rules.features[split.rule.feature]);
             i += QW_WARP)
            args.host_sets[search * n_words + i] = args.found_sets[warp * n_words + i];
    }
    if (qw_lane() == 0) args.host_splits[search] = split;
}
