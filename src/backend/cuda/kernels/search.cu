/* Split search: screening every feature, searching those that can win, and reporting the best. */
#include "backend/cuda/kernels/categories.cuh"
#include "backend/cuda/kernels/screen.cuh"

/* Completes histograms, and rules out the features that surely lose.
 * Mapping: warp = every n_runs-th feature of one node. Siblings' warps are neighbours, so the cells
 *          that both read are fetched once.
 * Traffic: 16 B for each cell, and 16 B more to write each of a larger sibling's.
 * Shared:  one feature's bins for each warp.
 * Needs:   the wave's counts from before the last kernel, as the two below do. */
QW_EAGER_KERNEL(qw_screen_features, qw_search_args, QW_SEARCH_THREADS, 4) {
    QW_SHARED_ARRAY(screener, screeners, QW_SEARCH_WARPS);
    const int32_t warp = (int32_t)blockIdx.x * QW_SEARCH_WARPS + qw_warp();
    const int32_t run = warp / args.n_searches;
    if (threadIdx.x < QW_SEARCH_WARPS)
        begin_scan(&args, &screeners[threadIdx.x].scan, &screeners[threadIdx.x].screen);
    qw_sync_block();
    if (run < args.n_runs) screen_run(&screeners[qw_warp()], &args, warp % args.n_searches, run);
    qw_take_turn(); /* even with no feature to screen */
}

/* Searches a feature in full, and keeps its best split if that beats the warp's `best_gain`. */
QW_INLINE double search_feature(searcher *self, const qw_search_args *args, int64_t warp,
                                int32_t index, double best_gain) {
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
    if (split.rule.feature < 0) return best_gain;
    split.gain = qw_weigh_gain(&self->scan, index, split.gain);
    if (!(split.gain > best_gain)) return best_gain;
    if (qw_lane() == 0) args->found[warp] = split;
    if (feature->is_categorical)
        write_set(feature, chosen, args->found_sets + warp * args->rules.n_set_words);
    return split.gain;
}

/* Finds the best splits of the features that screening has left, which are usually one or two.
 * Mapping: as above.
 * Shared:  a searcher for each warp.
 * Order:   a run's features ascend, so of equal gains the first stays. */
QW_EAGER_KERNEL(qw_search_features, qw_search_args, QW_SEARCH_THREADS, 2) {
    QW_SHARED_ARRAY(searcher, searchers, QW_SEARCH_WARPS);
    const int32_t warp = (int32_t)blockIdx.x * QW_SEARCH_WARPS + qw_warp();
    const int32_t run = warp / args.n_searches;
    const int32_t search = warp % args.n_searches;
    const qw_search *node = &args.searches[search];
    const float *tops = args.tops + (int64_t)search * args.n_features;
    const int32_t n_features = node->tree.n_features;
    searcher *self = &searchers[qw_warp()];
    double best_gain = -QW_INFINITY;
    if (threadIdx.x < QW_SEARCH_WARPS)
        begin_scan(&args, &searchers[threadIdx.x].scan, &searchers[threadIdx.x].screen);
    qw_sync_block();
    qw_take_turn();
    if (run >= args.n_runs) return;

    for (int64_t first = run; first < n_features; first += (int64_t)args.n_runs * QW_WARP) {
        const int64_t own = first + qw_lane() * args.n_runs;
        const int32_t feature = own < n_features ? qw_global(node->tree.features)[own] : 0;
        uint32_t contenders = qw_ballot(own < n_features && tops[own] >= args.floors[search]);
        for (; contenders; contenders &= contenders - 1) {
            const int32_t index = qw_shuffle(feature, qw_lowest_bit(contenders));
            best_gain = search_feature(self, &args, warp, index, best_gain);
        }
    }
    if (best_gain == -QW_INFINITY && qw_lane() == 0) args.found[warp] = qw_no_split();
}

QW_INLINE void report_split(const qw_search_args *args, int32_t search) {
    const qw_search node = args->searches[search];
    const qw_scan scan = qw_scan_begin(&args->rules, &node, args->counts);
    qw_take_turn();
    qw_split split = qw_no_split();
    int64_t warp = search;
    for (int64_t run = qw_lane(); run < args->n_runs; run += QW_WARP) {
        const qw_split found = args->found[run * args->n_searches + search];
        if (!qw_split_beats(&found, &split)) continue;
        split = found;
        warp = run * args->n_searches + search;
    }
    const int32_t lane = best_lane(split.gain, split.rule.feature);
    if (qw_lane() == lane) {
        if (split.rule.feature >= 0) qw_split_set_outputs(&scan, &split);
        args->host_splits[search] = split;
    }
    const int32_t feature = qw_shuffle(split.rule.feature, lane);
    const int64_t n_words = args->rules.n_set_words;
    if (feature < 0 || n_words == 0) return;
    warp = qw_shuffle(warp, lane);
    for (int32_t i = qw_lane(); i < qw_set_words(&args->rules.features[feature]); i += QW_WARP)
        args->host_sets[search * n_words + i] = args->found_sets[warp * n_words + i];
}

/* Sends each node's best split, and the wave's counts, straight to the host's memory.
 * Mapping: warp = node; a few more warps have the counts. */
QW_EAGER_KERNEL(qw_report_splits, qw_search_args, QW_SEARCH_THREADS, 0) {
    const int32_t search = (int32_t)blockIdx.x * QW_SEARCH_WARPS + qw_warp();
    if (search < args.n_searches) {
        report_split(&args, search);
    } else if (search < args.n_searches + QW_COUNT_WARPS) {
        qw_take_turn();
        for (int32_t task = (search - args.n_searches) * QW_WARP + qw_lane(); task < args.n_tasks;
             task += QW_COUNT_WARPS * QW_WARP) {
            const int64_t own_count = args.own_counts[task];
            args.host_counts[task] = args.counts[task];
            args.host_own_counts[task] = own_count;
        }
    }
}
