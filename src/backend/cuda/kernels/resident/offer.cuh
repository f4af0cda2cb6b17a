/* How the search of one feature of one child starts, and the offer that it ends with. */
#ifndef QW_KERNELS_RESIDENT_OFFER_CUH
#define QW_KERNELS_RESIDENT_OFFER_CUH

#include "backend/cuda/kernels/resident/slots.cuh"
#include "backend/cuda/kernels/sweep.cuh"

/* Search s of a pass is of item s at the root. Below, it is of item s / 2, and an odd one is of the
 * heavier child. Passes take turns with two lists of them. */
QW_INLINE qw_resident_search *searches_of(const qw_resident_args *args, int32_t turn) {
    return (qw_resident_search *)shared_at(args->places.searches) + turn * 2 * args->max_items;
}

QW_INLINE int32_t has_siblings(void) {
    return state()->first_child > 0;
}

QW_INLINE qw_sum *kept_cells(const qw_resident_args *args, int32_t node, qw_word_feature feature) {
    const int64_t histogram = state()->team * args->n_histograms + nodes_of(args)[node].histogram;
    return args->teams.pool + histogram * args->n_cells + feature.first_cell;
}

QW_INLINE qw_split_rules plain_rules(const qw_resident_args *args) {
    qw_split_rules rules = args->rules;
    rules.is_monotone = rules.is_random = rules.is_quantized = false;
    return rules;
}

QW_INLINE qw_search plain_node(double output) {
    qw_search node;
    memset(&node, 0, sizeof node);
    node.tree = state()->tree_rules;
    node.range.low = -QW_INFINITY;
    node.range.high = QW_INFINITY;
    node.output = output;
    node.task = -1;
    return node;
}

/* Declares `scan`, a search as math/scan.h wants it, and its `rules` and `node`. Made where they
 * are needed, they are never really stored, and the code of options that are absent here drops out.
 */
#define OPEN_SCAN(own)                                                                \
    const qw_split_rules rules = plain_rules(args);                                   \
    qw_search node = plain_node((own)->output);                                       \
    const qw_scan scan = {(own)->scan.total,        (own)->scan.least, &rules, &node, \
                          (own)->scan.count_factor, (own)->scan.shift}

/* For one thread, once the tree has its scales. */
QW_INLINE void set_tree_rules(const qw_resident_args *args) {
    state()->tree_rules = qw_tree_rules_of(&state()->scales, args->min_hessian);
    const qw_split_rules rules = plain_rules(args);
    const qw_search node = plain_node(0);
    const qw_scan scan = {{{0, 0}, 0}, {{0, 0}, 0}, &rules, &node, 0, 0};
    state()->screen = qw_screen_begin(&scan);
}

/* This and the next are for one warp, with a lane for each search: a double costs a warp's time
 * however few ask for it. */
QW_INLINE void prepare_searches(const qw_resident_args *args, const pass *work,
                                qw_resident_search *searches) {
    const item at = item_of(work, qw_lane() >> has_siblings());
    const qw_split_rules rules = plain_rules(args);
    qw_search search = plain_node(0);
    if (!has_siblings()) search.total = sum_slots(args, item_of(work, 0), 0).sum;
    if (qw_lane() >= work->n_items << has_siblings()) return;

    const int32_t feature = features_of(args)[at.place].feature;
    const qw_sweep down = qw_sweep_begin(&rules, &search, feature, 0);
    const qw_sweep up = qw_sweep_begin(&rules, &search, feature, 1);
    const int32_t n_sweeps = qw_sweep_count(&args->rules.features[feature]);
    const int32_t listed = listed_child(args, at.task);
    const int32_t node = qw_lane() & has_siblings() ? sibling_of(listed) : listed;
    bool was_live = true;
    if (has_siblings()) {
        const int32_t parent = tasks_of(args)[at.task].node;
        const qw_offer_children *children =
            &args->teams.children[offer_index(args, parent, nodes_of(args)[parent].best.place)];
        search.total = children->sums[(node - 1) & 1];
        search.output = children->outputs[(node - 1) & 1];
        was_live = args->teams.offers[offer_index(args, parent, at.place)].is_live;
    } else {
        search.output = qw_root_output(search.total, &search.tree, &rules.penalty);
    }
    search.count = nodes_of(args)[node].count;

    qw_scan scan = qw_scan_begin(&rules, &search, NULL);
    qw_screen screen = state()->screen;
    qw_screen_follow(&screen, &scan);
    const bool has_room = qw_side_suffices(&scan, qw_other_side(&scan, scan.least));
    qw_resident_search *own = &searches[qw_lane()];
    scan.rules = NULL;
    scan.node = NULL;
    own->scan = scan;
    own->candidates[0].threshold = own->candidates[1].threshold = -1;
    own->output = search.output;
    own->item = at;
    own->shift = screen.shift;
    own->count_factor = screen.count_factor;
    own->node = node;
    own->n_ordered = 0;
    own->n_sweeps = was_live && has_room ? n_sweeps : 0;
    own->lengths[0] = down.length;
    own->lengths[1] = up.length;
    own->default_left = down.default_left;
    own->derives_first_count = up.derives_first_count;
    own->is_live = false;
}

QW_INLINE qw_split split_of(qw_resident_candidate candidate) {
    qw_split split = qw_no_split();
    split.left.sum = candidate.left;
    split.left.count = candidate.n_left;
    split.rule.threshold = candidate.threshold;
    return split;
}

/* Works out the gains of the candidates, and offers the better. */
QW_INLINE void post_offers(const qw_resident_args *args, const qw_resident_search *searches,
                           int32_t n_searches) {
    if (qw_lane() >= n_searches) return;
    const qw_resident_search *own = &searches[qw_lane()];
    const qw_word_feature feature = features_of(args)[own->item.place];
    OPEN_SCAN(own);
    const double shift = feature.is_categorical ? qw_categorical_shift(&scan) : scan.shift;
    qw_split best = qw_no_split();
    QW_NO_UNROLL
    for (int32_t is_up = 0; is_up < 2; is_up++) {
        if (own->candidates[is_up].threshold < 0) continue;
        qw_split found = split_of(own->candidates[is_up]);
        found.rule.feature = feature.feature;
        found.rule.default_left = !feature.is_categorical && !is_up && own->default_left;
        found.is_sorted = feature.is_categorical && feature.n_bins > rules.max_onehot_bins;
        found.gain = qw_candidate_gain(&scan, &found);
        qw_keep_sweep(&best, found, shift);
    }
    const int32_t index = offer_index(args, own->node, own->item.place);
    const qw_sum left = best.left.sum;
    const qw_sum right = qw_sum_subtract(scan.total.sum, left);
    const bool has_split = best.gain > 0;
    const qw_offer offer = {has_split ? qw_double_bits(best.gain) : 0,
                            (uint16_t)own->item.place,
                            tasks_of(args)[own->item.task].depth,
                            (uint8_t)best.rule.threshold,
                            best.rule.default_left,
                            left.h < right.h,
                            own->is_live};
    args->teams.offers[index] = offer;
    if (!has_split) return;
    qw_resident_lead *lead = lead_of(args, own->node);
    qw_atomic_max(&lead->gain, offer.gain);
    qw_atomic_max(&lead->rough, (offer.gain | (QW_RESIDENT_MAX_FEATURES - 1)) - offer.place);
    qw_split_set_outputs(&scan, &best);
    const qw_offer_children children = {{left, right}, {best.outputs[0], best.outputs[1]}};
    args->teams.children[index] = children;
}

#endif
