/* How the search of one feature of one child starts, and the offer that it ends with. */
#ifndef QW_KERNELS_RESIDENT_OFFER_CUH
#define QW_KERNELS_RESIDENT_OFFER_CUH

#include "backend/cuda/kernels/resident/sum.cuh"
#include "backend/cuda/kernels/sweep.cuh"

/* Search s of a pass is of item s at the root. Below, it is of item s / 2, and an odd one is of the
 * heavier child. */
QW_INLINE qw_resident_search *searches_of(const qw_resident_args *args) {
    return (qw_resident_search *)shared_at(args->places.searches);
}

QW_INLINE int32_t has_siblings(void) {
    return state()->first_child > 0;
}

QW_INLINE qw_sum *kept_cells(const qw_resident_args *args, int32_t node, qw_word_feature feature) {
    const int64_t histogram = state()->team * args->out.max_pairs + nodes_of(args)[node].histogram;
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

/* For one warp, with a lane for each search: a double costs a warp's time however few ask for it.
 */
QW_INLINE void prepare_searches(const qw_resident_args *args, const pass *work) {
    const item at = item_of(work, qw_lane() >> has_siblings());
    const qw_split_rules rules = plain_rules(args);
    qw_search search = plain_node(0);
    if (!has_siblings()) search.total = sum_slots(args, item_of(work, 0), 0).sum;
    if (qw_lane() >= work->n_items << has_siblings()) return;

    const int32_t feature = features_of(args)[at.place].feature;
    const int32_t listed = listed_child(args, at.task);
    const int32_t node = qw_lane() & has_siblings() ? sibling_of(listed) : listed;
    bool was_live = true;
    if (has_siblings()) {
        const int32_t parent = nodes_of(args)[node].parent;
        const qw_offer_children *children =
            &args->teams.children[offer_index(args, parent, nodes_of(args)[parent].best.place)];
        search.total = children->sums[(node - 1) % 2];
        search.output = children->outputs[(node - 1) % 2];
        was_live = args->teams.offers[offer_index(args, parent, at.place)].is_live;
    } else {
        search.output = qw_root_output(search.total, &search.tree, &rules.penalty);
    }
    search.count = nodes_of(args)[node].count;

    qw_resident_search own;
    own.sweeps[0] = qw_sweep_begin(&rules, &search, feature, 0);
    own.sweeps[1] = qw_sweep_begin(&rules, &search, feature, 1);
    own.n_sweeps = was_live ? qw_sweep_count(&args->rules.features[feature]) : 0;
    own.scan = qw_scan_begin(&rules, &search, NULL);
    own.screen = qw_screen_begin(&own.scan);
    own.scan.rules = NULL;
    own.scan.node = NULL;
    own.output = search.output;
    own.item = at;
    own.node = node;
    own.n_ordered = 0;
    searches_of(args)[qw_lane()] = own;
}

/* What a search finds. */
typedef struct finding {
    qw_split best;
    bool is_live;
} finding;

/* For one lane. */
QW_INLINE void post_offer(const qw_resident_args *args, const qw_resident_search *own,
                          finding found) {
    const int64_t index = offer_index(args, own->node, own->item.place);
    qw_split split = found.best;
    const qw_sum left = split.left.sum;
    const qw_sum right = qw_sum_subtract(own->scan.total.sum, left);
    const bool has_split = split.rule.feature >= 0 && split.gain > 0;
    const qw_offer offer = {has_split ? qw_double_bits(split.gain) : 0,
                            (uint16_t)own->item.place,
                            tasks_of(args)[own->item.task].depth,
                            (uint8_t)split.rule.threshold,
                            split.rule.default_left,
                            left.h < right.h,
                            found.is_live};
    args->teams.offers[index] = offer;
    if (!has_split) return;
    OPEN_SCAN(own);
    qw_split_set_outputs(&scan, &split);
    const qw_offer_children children = {{left, right}, {split.outputs[0], split.outputs[1]}};
    args->teams.children[index] = children;
}

#endif
