/* The rules of split search: which candidates there are, which are allowed, and what they gain.
 * A back end decides only the order in which it looks at them. */
#ifndef QW_MATH_SCAN_H
#define QW_MATH_SCAN_H

#include "math/random.h"
#include "math/split.h"

/* Negative hessians can make an estimated count any size; this keeps their sums in range. */
#define QW_COUNT_LIMIT 1099511627776.0

/* A search in progress. */
typedef struct qw_scan {
    qw_side total;
    qw_side least; /* that a side may have, of h and of rows */
    const qw_split_rules *rules;
    const qw_search *node;
    double count_factor; /* rows for each unit of h */
    double shift;        /* what a candidate must exceed: the node's own gain and min_gain */
} qw_scan;

QW_INLINE qw_leaf_sums qw_scan_sums(const qw_scan *scan, qw_side side) {
    return qw_tree_sums(&scan->node->tree, side.sum, side.count);
}

/* The node's rows. `task_counts` are the wave's, over all ranks. */
QW_INLINE int64_t qw_search_count(const qw_search *node, const int64_t *task_counts) {
    if (node->task < 0) return node->count;
    return node->sibling ? node->count - task_counts[node->task] : task_counts[node->task];
}

QW_INLINE qw_scan qw_scan_begin(const qw_split_rules *rules, const qw_search *node,
                                const int64_t *task_counts) {
    const qw_side total = {node->total, qw_search_count(node, task_counts)};
    qw_scan scan = {total, {{0, node->tree.min_h}, rules->min_count}, rules, node, 0, 0};
    const qw_leaf_sums sums = qw_scan_sums(&scan, scan.total);
    scan.count_factor = rules->is_quantized
                            ? (double)sums.count / (double)node->total.h
                            : (double)sums.count / (sums.h + 2 * QW_EPSILON) * node->tree.h_unit;
    scan.shift = qw_leaf_gain(sums, node->output, &rules->penalty) + rules->min_gain;
    return scan;
}

/* ---- Sides ---------------------------------------------------------------------------------- */

QW_INLINE int64_t qw_estimate_count(const qw_scan *scan, int64_t h) {
    const double count = (double)h * scan->count_factor + 0.5;
    return (int64_t)QW_MAX(QW_MIN(count, QW_COUNT_LIMIT), -QW_COUNT_LIMIT);
}

QW_INLINE qw_side qw_cell_side(const qw_scan *scan, int32_t cell) {
    const qw_sum *at = scan->node->cells + cell;
    const int32_t plane = scan->rules->count_plane;
    const qw_side side = {*at, plane ? at[plane].h : qw_estimate_count(scan, at->h)};
    return side;
}

QW_INLINE qw_side qw_side_add(qw_side a, qw_side b) {
    const qw_side side = {qw_sum_add(a.sum, b.sum), a.count + b.count};
    return side;
}

QW_INLINE qw_side qw_side_subtract(qw_side a, qw_side b) {
    const qw_side side = {qw_sum_subtract(a.sum, b.sum), a.count - b.count};
    return side;
}

QW_INLINE qw_side qw_other_side(const qw_scan *scan, qw_side side) {
    return qw_side_subtract(scan->total, side);
}

QW_INLINE bool qw_side_is_empty(qw_side side) {
    return (side.sum.g | side.sum.h | side.count) == 0;
}

QW_INLINE bool qw_side_reaches(qw_side side, qw_side least) {
    return (side.count >= least.count) & (side.sum.h >= least.sum.h);
}

QW_INLINE bool qw_side_suffices(const qw_scan *scan, qw_side side) {
    return qw_side_reaches(side, scan->least);
}

/* True counts only filter candidates. Everything else goes by the estimates: where sweeps and walks
 * end, the order of categories and their groups, and which features are dead. So a node whose best
 * split passes the filter has the same split as it has without it.
 *
 * This is the filter, for a candidate that truly has `n_rows` on either one of its sides. */
QW_INLINE bool qw_both_have_rows(const qw_split_rules *rules, int64_t n_rows, int64_t n_of_node) {
    return QW_MIN(n_rows, n_of_node - n_rows) >= rules->min_true_count;
}

QW_INLINE bool qw_has_rows(const qw_scan *scan, int64_t n_rows) {
    return qw_both_have_rows(scan->rules, n_rows, scan->total.count);
}

/* False if its hessians prove that a split passes, since no row has more than `max_row_h`. */
QW_INLINE bool qw_may_lack_rows(const qw_split_rules *rules, const qw_split *split, int64_t total_h,
                                int64_t max_row_h) {
    if (!rules->min_true_count || split->rule.feature < 0) return false;
    const int64_t h = QW_MIN(split->left.sum.h, total_h - split->left.sum.h);
    return qw_divide_up(h, max_row_h) < rules->min_true_count;
}

/* Whether such a split has half as many rows again as it needs, by the estimates. It is then
 * cheaper to make it, and undo it if need be, than to count first. */
QW_INLINE bool qw_is_worth_trying(const qw_split_rules *rules, const qw_split *split,
                                  int64_t n_of_node) {
    const int64_t n_estimated = QW_MIN(split->left.count, n_of_node - split->left.count);
    return 2 * n_estimated >= 3 * (int64_t)rules->min_true_count;
}

/* The filter for the rows of one cell, or of several. Without true counts, every candidate passes.
 */
QW_INLINE int64_t qw_true_count(const qw_scan *scan, int32_t cell) {
    return scan->node->true_counts ? scan->node->true_counts[cell - scan->node->first_counted].h
                                   : 0;
}

QW_INLINE bool qw_passes_filter(const qw_scan *scan, int64_t n_rows) {
    return !scan->node->true_counts || qw_has_rows(scan, n_rows);
}

/* ---- Gains ---------------------------------------------------------------------------------- */

QW_INLINE qw_penalty qw_split_penalty(const qw_scan *scan, const qw_split *split) {
    qw_penalty penalty = scan->rules->penalty;
    if (split->is_sorted) penalty.l2 += scan->rules->cat_l2;
    return penalty;
}

QW_INLINE double qw_clamp(double value, qw_range range) {
    return QW_MIN(QW_MAX(value, range.low), range.high);
}

/* Sets the children's outputs from the rule and the left side. */
QW_INLINE void qw_split_set_outputs(const qw_scan *scan, qw_split *split) {
    const qw_search *node = scan->node;
    const qw_feature *feature = &scan->rules->features[split->rule.feature];
    const qw_penalty penalty = qw_split_penalty(scan, split);
    qw_child_ranges ranges = {node->range, node->range};
    if (node->ranges && !feature->is_categorical)
        ranges = node->ranges[feature->first_cell + split->rule.threshold];
    const qw_leaf_sums left = qw_scan_sums(scan, split->left);
    const qw_leaf_sums right = qw_scan_sums(scan, qw_other_side(scan, split->left));
    split->outputs[0] = qw_clamp(qw_leaf_output(left, node->output, &penalty), ranges.left);
    split->outputs[1] = qw_clamp(qw_leaf_output(right, node->output, &penalty), ranges.right);
}

/* The sum of the children's gains, with no monotone constraint. */
QW_INLINE double qw_free_gain(const qw_scan *scan, const qw_penalty *penalty, qw_side left) {
    const double parent = scan->node->output;
    return qw_leaf_gain(qw_scan_sums(scan, left), parent, penalty) +
           qw_leaf_gain(qw_scan_sums(scan, qw_other_side(scan, left)), parent, penalty);
}

/* The sum of the children's gains; -infinity if they break the feature's direction. */
QW_INLINE double qw_candidate_gain(const qw_scan *scan, qw_split *split) {
    const qw_penalty penalty = qw_split_penalty(scan, split);
    if (!scan->rules->is_monotone) return qw_free_gain(scan, &penalty, split->left);
    const qw_leaf_sums left = qw_scan_sums(scan, split->left);
    const qw_leaf_sums right = qw_scan_sums(scan, qw_other_side(scan, split->left));
    qw_split_set_outputs(scan, split);
    const int32_t direction = scan->rules->feature_rules[split->rule.feature].direction;
    if (direction * (split->outputs[1] - split->outputs[0]) < 0) return -QW_INFINITY;
    return qw_gain_at(left, split->outputs[0], &penalty) +
           qw_gain_at(right, split->outputs[1], &penalty);
}

/* Keeps the best candidate of a sweep if it beats the feature's best so far. The gain comes in as
 * the children's sum and is kept less the shift; adding the shift back to compare is LightGBM's
 * way, and its rounding decides the default direction where no value is missing. */
QW_INLINE void qw_keep_sweep(qw_split *best, qw_split found, double shift) {
    if (!(found.gain > shift && found.gain > best->gain + shift)) return;
    *best = found;
    best->gain = found.gain - shift;
}

/* A feature's best gain as it competes with the others'; -infinity if the feature is barred. */
QW_INLINE double qw_weigh_gain(const qw_scan *scan, int32_t feature, double gain) {
    const qw_split_rules *rules = scan->rules;
    const qw_search *node = scan->node;
    const int32_t flags = node->flags ? node->flags[feature] : 0;
    if (flags & QW_FEATURE_BARRED) return -QW_INFINITY;
    if (!rules->weighs_features) return gain;
    const qw_feature_rules *own = &rules->feature_rules[feature];
    gain *= own->contribution;
    if (node->scope != QW_SEARCH_ALL) return gain;
    double cost = rules->row_cost * (double)scan->total.count + own->coupled_cost;
    if (rules->unpaid_plane && !(flags & QW_FEATURE_PAID))
        cost += own->lazy_cost * (double)node->cells[rules->unpaid_plane + feature].h;
    gain -= cost;
    return own->direction ? gain * node->monotone_factor : gain;
}

/* With extra_trees, the one choice out of `n_choices` that is tried. Otherwise -1. */
QW_INLINE int32_t qw_only_choice(const qw_split_rules *rules, const qw_search *node,
                                 int32_t feature, int32_t n_choices) {
    if (!rules->is_random) return -1;
    const uint64_t draw = (uint64_t)rules->feature_rules[feature].draw;
    return qw_random_below(node->random_key, draw, QW_MAX(n_choices, 1));
}

/* ---- Numerical features --------------------------------------------------------------------- */

/* A sweep adds bins one by one to its near side, and each addition makes a candidate. Positions
 * whose near side is too small are passed over, and the first whose far side is too small ends the
 * sweep. Of equal gains the earliest wins. Missing values stay on the far side. */
typedef struct qw_sweep {
    int32_t feature;
    int32_t first_cell; /* of the feature */
    int32_t first_bin;
    int32_t step; /* -1 down, with the near side right; 1 up, with the near side left */
    int32_t length;
    int32_t skipped_bin; /* adds no rows; or -1 */
    int32_t min_threshold;
    int32_t max_threshold;
    bool repeats_over_gaps; /* an empty bin gives the candidate before it again */
    bool default_left;
    bool derives_first_count; /* bin 0 counts as all the rows less the other bins' counts */
} qw_sweep;

QW_INLINE int32_t qw_sweep_count(const qw_feature *feature) {
    return feature->missing != QW_MISSING_NONE && feature->n_bins > 2 ? 2 : 1;
}

QW_INLINE bool qw_counts_each_bin(const qw_split_rules *rules) {
    return !rules->is_quantized || rules->count_plane;
}

QW_INLINE bool qw_sweep_defaults_left(const qw_feature *feature, bool is_up) {
    return !is_up && (qw_sweep_count(feature) == 2 || feature->missing != QW_MISSING_NAN);
}

/* Sweep 0 goes down and sweep 1 up. */
QW_INLINE qw_sweep qw_sweep_begin(const qw_split_rules *rules, const qw_search *node, int32_t index,
                                  int32_t number) {
    const qw_feature *feature = &rules->features[index];
    const bool has_nan = feature->missing == QW_MISSING_NAN;
    const bool has_two = qw_sweep_count(feature) == 2;
    qw_sweep sweep;
    sweep.feature = index;
    sweep.first_cell = feature->first_cell;
    sweep.first_bin = number ? 0 : feature->n_bins - 1 - (has_nan && has_two);
    sweep.step = number ? 1 : -1;
    sweep.length = number ? feature->n_bins - 1 : sweep.first_bin;
    sweep.skipped_bin = feature->missing == QW_MISSING_ZERO && has_two ? feature->zero_bin : -1;
    const int32_t only = qw_only_choice(rules, node, index, feature->n_bins - 2);
    sweep.min_threshold = QW_MAX(only, 0);
    sweep.max_threshold = only < 0 ? feature->n_bins : only;
    /* Zero has a place in the order even when it is missing, so must go where its neighbours do. */
    const bool orders_zero = sweep.skipped_bin >= 0 && rules->feature_rules[index].direction;
    if (orders_zero && number)
        sweep.max_threshold = QW_MIN(sweep.max_threshold, feature->zero_bin - 1);
    if (orders_zero && !number)
        sweep.min_threshold = QW_MAX(sweep.min_threshold, feature->zero_bin);
    sweep.repeats_over_gaps = only < 0 && !orders_zero && !node->ranges;
    sweep.default_left = qw_sweep_defaults_left(feature, number);
    sweep.derives_first_count = number && has_nan && feature->frequent_bin == 0 &&
                                !rules->is_quantized && !rules->count_plane;
    return sweep;
}

QW_INLINE int32_t qw_sweep_bin(const qw_sweep *sweep, int32_t position) {
    return sweep->first_bin + position * sweep->step;
}

QW_INLINE int32_t qw_sweep_threshold(const qw_sweep *sweep, int32_t position) {
    return qw_sweep_bin(sweep, position) - (sweep->step < 0);
}

QW_INLINE int64_t qw_sweep_true_count(const qw_scan *scan, const qw_sweep *sweep,
                                      int32_t position) {
    const int32_t bin = qw_sweep_bin(sweep, position);
    return bin == sweep->skipped_bin ? 0 : qw_true_count(scan, sweep->first_cell + bin);
}

/* Narrows a sweep to the positions that pass the filter, which are a range since true counts only
 * grow; for none, `first` is its length and `last` is -1. A bin whose sums are zero can still have
 * rows, so it is no gap any more. */
QW_INLINE void qw_sweep_narrow(qw_sweep *sweep, int32_t first, int32_t last) {
    const int32_t low = qw_sweep_threshold(sweep, sweep->step > 0 ? first : last);
    const int32_t high = qw_sweep_threshold(sweep, sweep->step > 0 ? last : first);
    sweep->min_threshold = QW_MAX(sweep->min_threshold, low);
    sweep->max_threshold = QW_MIN(sweep->max_threshold, high);
    sweep->repeats_over_gaps = false;
}

/* Whether a position, at which the sweep has just added `rows`, makes a new candidate. */
QW_INLINE bool qw_sweep_tries(const qw_sweep *sweep, int32_t position, qw_side rows) {
    if (sweep->repeats_over_gaps) return !qw_side_is_empty(rows);
    const int32_t threshold = qw_sweep_threshold(sweep, position);
    return qw_sweep_bin(sweep, position) != sweep->skipped_bin &&
           threshold >= sweep->min_threshold && threshold <= sweep->max_threshold;
}

QW_INLINE qw_split qw_sweep_candidate(const qw_scan *scan, const qw_sweep *sweep, int32_t position,
                                      qw_side near) {
    qw_split split = qw_no_split();
    split.left = sweep->step > 0 ? near : qw_other_side(scan, near);
    split.rule.feature = sweep->feature;
    split.rule.threshold = qw_sweep_threshold(sweep, position);
    split.rule.default_left = sweep->default_left;
    split.gain = qw_candidate_gain(scan, &split);
    return split;
}

/* ---- Categorical features ------------------------------------------------------------------- */

/* Chosen bins go left, and bin 0, which holds missing and rare values, is never chosen. Until the
 * set is written, a candidate's threshold is whatever the search needs to find its bins again. */

QW_INLINE double qw_categorical_shift(const qw_scan *scan) {
    const qw_split_rules *rules = scan->rules;
    if (!(rules->penalty.smoothing > QW_EPSILON)) return scan->shift;
    return qw_gain_at(qw_scan_sums(scan, scan->total), scan->node->output, &rules->penalty) +
           rules->min_gain;
}

QW_INLINE qw_split qw_categorical_candidate(const qw_scan *scan, int32_t feature, int32_t mark,
                                            qw_side left) {
    qw_split split = qw_no_split();
    split.left = left;
    split.rule.feature = feature;
    split.rule.threshold = mark;
    split.is_sorted = scan->rules->features[feature].n_bins > scan->rules->max_onehot_bins;
    split.gain = qw_candidate_gain(scan, &split);
    return split;
}

/* One bin against the rest, for features of few bins. Of equal gains the lowest bin wins. */
QW_INLINE qw_split qw_onehot_candidate(const qw_scan *scan, int32_t index, int32_t bin) {
    const qw_feature *feature = &scan->rules->features[index];
    const int32_t only = qw_only_choice(scan->rules, scan->node, index, feature->n_bins - 1);
    const qw_side left = qw_cell_side(scan, feature->first_cell + bin);
    if ((only >= 0 && bin != only + 1) || !qw_side_suffices(scan, left) ||
        !qw_side_suffices(scan, qw_other_side(scan, left)) ||
        !qw_passes_filter(scan, qw_true_count(scan, feature->first_cell + bin)))
        return qw_no_split();
    return qw_categorical_candidate(scan, index, bin, left);
}

/* For the others, bins are ordered by this key and then by number, and chosen from either end.
 * A bin with too few rows has the key 0 and takes no part. */
QW_INLINE uint64_t qw_category_key(const qw_scan *scan, qw_side rows) {
    const qw_leaf_sums sums = qw_scan_sums(scan, rows);
    if ((double)sums.count < scan->rules->cat_smooth) return 0;
    return qw_sort_key(sums.g == 0 ? 0 : sums.g / (sums.h + scan->rules->cat_smooth));
}

QW_INLINE bool qw_category_precedes(qw_category a, qw_category b) {
    return (a.key < b.key) | ((a.key == b.key) & (a.bin < b.bin));
}

/* Choosing bins from one end of that order. */
typedef struct qw_category_walk {
    qw_side left;
    int64_t n_ungrouped; /* rows added since the last candidate */
    int32_t n_steps_left;
    int32_t n_steps_to_only; /* with extra_trees, steps before the one candidate */
} qw_category_walk;

QW_INLINE qw_category_walk qw_walk_begin(const qw_scan *scan, int32_t feature, int32_t n_ordered) {
    const int32_t n_steps = QW_MIN(scan->rules->max_categories, (n_ordered + 1) / 2);
    const qw_category_walk walk = {
        {{0, 0}, 0}, 0, n_steps, qw_only_choice(scan->rules, scan->node, feature, n_steps - 1)};
    return walk;
}

/* A walk passes over left sides that do not suffice, and ends at the first of which this is true.
 */
QW_INLINE bool qw_ends_walk(const qw_scan *scan, qw_side left) {
    const qw_side right = qw_other_side(scan, left);
    return !qw_side_suffices(scan, right) || right.count < scan->rules->min_group_count;
}

/* Each other one is a candidate if it has so many more rows than the last. */
QW_INLINE bool qw_makes_group(const qw_scan *scan, int64_t n_rows) {
    return n_rows >= scan->rules->min_group_count;
}

/* Adds the next bin's rows. True if the left side is now a candidate, which must still pass the
 * filter. */
QW_INLINE bool qw_walk_step(const qw_scan *scan, qw_category_walk *walk, qw_side rows) {
    const bool is_tried = walk->n_steps_to_only-- == 0 || !scan->rules->is_random;
    walk->n_steps_left--;
    walk->left = qw_side_add(walk->left, rows);
    walk->n_ungrouped += rows.count;
    if (!qw_side_suffices(scan, walk->left)) return false;
    if (qw_ends_walk(scan, walk->left)) {
        walk->n_steps_left = 0;
        return false;
    }
    if (!qw_makes_group(scan, walk->n_ungrouped)) return false;
    walk->n_ungrouped = 0;
    return is_tried;
}

#endif
