/* Monotone constraints: the ranges to which nodes' outputs are held.
 *
 * Two rows that differ only in a constrained feature part ways at a split on that feature. So a
 * leaf must be ordered against its neighbours: the leaves on the far side of each such split above
 * it that share some value, a missing one included, of every other feature.
 *
 *   basic         splits the range at the midpoint of the two children, once and for all
 *   intermediate  holds each leaf to its neighbours' actual outputs, narrowing as they split
 *   advanced      holds each child of a candidate split only to the neighbours that it keeps, and
 *                 works ranges out afresh, so they also widen */
#include "math/scan.h"
#include "train/grow/state.h"

bool qw_monotone_is(const qw_growth_rules *rules, qw_monotone_method method) {
    return rules->split.is_monotone && rules->params->monotone_constraints_method == method;
}

/* 2^x by its series, since libm's differs between machines. Exact for whole x. */
static double power_of_two(double x) {
    const double whole = floor(x);
    const double exponent = (x - whole) * 0.6931471805599453;
    double sum = 1;
    for (int32_t term = 24; term > 0; term--) sum = 1 + sum * exponent / term;
    return ldexp(sum, (int)QW_MAX(whole, -2000));
}

double qw_monotone_factor(const qw_growth_rules *rules, int32_t depth) {
    const double penalty = rules->params->monotone_penalty;
    if (!rules->split.is_monotone) return 1;
    if (penalty >= depth + 1) return QW_EPSILON;
    if (penalty <= 1) return 1 - ldexp(penalty, -depth) + QW_EPSILON;
    return 1 - power_of_two(penalty - 1 - depth) + QW_EPSILON;
}

/* ---- Neighbours ----------------------------------------------------------------------------- */

typedef struct neighbour {
    int32_t node;
    int32_t feature; /* of the split that parts the two */
    bool is_higher;  /* its output may not be the lower */
} neighbour;

typedef struct neighbourhood {
    qw_grower *grower;
    qw_tree_state *tree;
    int32_t leaf;
    qw_child_ranges *ranges;
    bool *narrows_pending;
} neighbourhood;

typedef void visit_fn(const neighbourhood *around, neighbour other);

static qw_extent narrowed(qw_extent extent, const qw_rule *rule, bool goes_left) {
    if (goes_left)
        extent.high = QW_MIN(extent.high, rule->threshold);
    else
        extent.low = QW_MAX(extent.low, rule->threshold + 1);
    extent.has_missing &= rule->default_left == goes_left;
    return extent;
}

/* Categorical features are left whole, which can only add neighbours. */
static void find_extents(const neighbourhood *around, int32_t node, qw_extent *extents) {
    const qw_feature *features = around->grower->share->features;
    const qw_growing_node *nodes = around->tree->nodes;
    for (int32_t i = 0; i < around->grower->n_features; i++)
        extents[i] =
            (qw_extent){0, features[i].n_bins - 1 - (features[i].missing == QW_MISSING_NAN),
                        features[i].missing != QW_MISSING_NONE};
    for (; nodes[node].parent >= 0; node = nodes[node].parent) {
        const qw_growing_node *parent = &nodes[nodes[node].parent];
        const qw_rule *rule = &parent->best.rule;
        if (!features[rule->feature].is_categorical)
            extents[rule->feature] = narrowed(extents[rule->feature], rule, node == parent->left);
    }
}

/* Visits the leaves under `other.node` that overlap the extents in the room. */
static void visit_subtree(const neighbourhood *around, neighbour other, visit_fn *visit) {
    const qw_grow_memory *memory = &around->grower->memory;
    qw_node_list stack = {memory->stack, 0};
    qw_list_add(&stack, other.node);
    while (stack.count > 0) {
        other.node = stack.items[--stack.count];
        const qw_growing_node *node = &around->tree->nodes[other.node];
        if (node->number < 0) {
            visit(around, other);
            continue;
        }
        const qw_rule *rule = &node->best.rule;
        const bool spans_both = rule->feature == other.feature ||
                                around->grower->share->features[rule->feature].is_categorical;
        for (int32_t side = 0; side < 2; side++) {
            const qw_extent shared = narrowed(memory->extents[rule->feature], rule, side == 0);
            if (spans_both || shared.low <= shared.high || shared.has_missing)
                qw_list_add(&stack, node->left + side);
        }
    }
}

static void visit_neighbours(const neighbourhood *around, visit_fn *visit) {
    const qw_growing_node *nodes = around->tree->nodes;
    find_extents(around, around->leaf, around->grower->memory.extents);
    for (int32_t node = around->leaf; nodes[node].parent >= 0; node = nodes[node].parent) {
        const qw_growing_node *parent = &nodes[nodes[node].parent];
        const int32_t feature = parent->best.rule.feature;
        const int32_t direction = around->grower->rules.features[feature].direction;
        const bool is_left = node == parent->left;
        if (direction == 0) continue;
        const neighbour far_side = {parent->left + is_left, feature, is_left == (direction > 0)};
        visit_subtree(around, far_side, visit);
    }
}

/* Keeps a range at or below `output`, or at or above it. True if that narrows it. */
static bool limit(qw_range *range, double output, bool is_ceiling) {
    if (is_ceiling ? output >= range->high : output <= range->low) return false;
    *(is_ceiling ? &range->high : &range->low) = output;
    return true;
}

/* ---- After a split -------------------------------------------------------------------------- */

static void narrow_neighbour(const neighbourhood *around, neighbour other) {
    qw_growing_node *node = &around->tree->nodes[other.node];
    if (limit(&node->range, around->tree->nodes[around->leaf].output, !other.is_higher) &&
        qw_node_is_open(node))
        qw_request_search(around->tree, other.node, QW_SEARCH_ALL);
}

/* It is searched again only if it comes to be the next to split. */
static void outdate_neighbour(const neighbourhood *around, neighbour other) {
    around->tree->nodes[other.node].is_outdated = true;
}

/* Orders the two children, which needs no other part of the tree. */
void qw_monotone_after_expanding(qw_grower *grower, qw_wave_node parent) {
    const qw_growth_rules *rules = &grower->rules;
    if (!rules->split.is_monotone || qw_monotone_is(rules, QW_MONOTONE_ADVANCED)) return;
    const qw_growing_node *node = qw_node_at(parent);
    const int32_t direction = rules->features[node->best.rule.feature].direction;
    const double *outputs = node->best.outputs;
    const bool is_basic = qw_monotone_is(rules, QW_MONOTONE_BASIC);
    for (int32_t side = 0; direction != 0 && side < 2; side++)
        limit(&parent.tree->nodes[node->left + side].range,
              is_basic ? (outputs[0] + outputs[1]) / 2 : outputs[!side], side == (direction < 0));
}

void qw_monotone_after_commit(qw_grower *grower, qw_wave_node parent) {
    const qw_growth_rules *rules = &grower->rules;
    if (!rules->split.is_monotone || qw_monotone_is(rules, QW_MONOTONE_BASIC)) return;
    const bool is_advanced = qw_monotone_is(rules, QW_MONOTONE_ADVANCED);
    for (int32_t side = 0; side < 2; side++) {
        const neighbourhood around = {grower, parent.tree, qw_node_at(parent)->left + side, NULL,
                                      NULL};
        visit_neighbours(&around, is_advanced ? outdate_neighbour : narrow_neighbour);
    }
}

/* ---- Putting searches off ------------------------------------------------------------------- */

/* The most that feature_contri multiplies a gain by; infinite if it or a lazy cost is negative, and
 * so can make a gain of nothing. */
static double most_contribution(const qw_grower *grower) {
    double most = 1;
    for (int32_t i = 0; i < grower->n_features; i++) {
        const qw_feature_rules *own = &grower->rules.features[i];
        if (own->contribution < 0 || own->lazy_cost < 0) return QW_INFINITY;
        most = QW_MAX(most, own->contribution);
    }
    return most;
}

/* The most that a split gains if both its children are held at one end of the range. Their
 * gradients are shrunk apart, which differs from shrinking their sum by at most lambda_l1. */
static double gain_at_end(qw_leaf_sums sums, double end, const qw_penalty *penalty) {
    if (isinf(end)) return -QW_INFINITY;
    return qw_gain_at(sums, end, penalty) + 2 * penalty->l1 * fabs(end);
}

/* The most that a leaf can gain now that its range is narrower, with ample room for rounding.
 *
 * A child's output lies between the leaf's and its own best value. The range holds the former, so
 * it moves the output away from the latter, and a split that was allowed gains no more than it did.
 * One that broke its direction is allowed only if its outputs have met. */
static double gain_limit(const qw_grower *grower, const qw_tree_state *tree, int32_t index,
                         double contribution) {
    const qw_penalty *penalty = &grower->rules.split.penalty;
    const qw_growing_node *node = &tree->nodes[index];
    const double output = node->output;
    if (qw_clamp(output, node->range) != output ||
        (penalty->max_step > 0 && fabs(output) > penalty->max_step))
        return QW_INFINITY;
    const qw_leaf_sums sums = qw_tree_sums(&tree->rules, node->sum, node->count);
    const double own = qw_leaf_gain(sums, output, penalty);
    const double met = fmax(gain_at_end(sums, node->range.low, penalty),
                            gain_at_end(sums, node->range.high, penalty));
    const double size = fabs(node->best.gain) + fabs(own) + sums.h * output * output;
    return fmax(node->best.gain, (met - own) * contribution) + 1e-7 * size * contribution;
}

static void look_for_pending(const neighbourhood *around, neighbour other) {
    const qw_growing_node *node = &around->tree->nodes[other.node];
    qw_range range = node->range;
    *around->narrows_pending |=
        node->is_pending &&
        limit(&range, around->tree->nodes[around->leaf].output, !other.is_higher);
}

/* Rounding could bring a feature that is dead in one range to life in a narrower. So a leaf is
 * still searched in every range that it has, only later. */
bool qw_monotone_can_pass_pending(qw_grower *grower, qw_wave_node next) {
    const qw_growing_node *node = qw_node_at(next);
    const qw_node_list *pending = &next.tree->pending;
    if (!node->left || node->is_pending) return false;
    const double contribution = most_contribution(grower);
    for (int32_t i = 0; i < pending->count; i++)
        if (!(node->best.gain > gain_limit(grower, next.tree, pending->items[i], contribution)))
            return false;
    bool narrows_pending = false;
    for (int32_t side = 0; side < 2; side++) {
        const neighbourhood around = {grower, next.tree, node->left + side, NULL, &narrows_pending};
        visit_neighbours(&around, look_for_pending);
    }
    return !narrows_pending;
}

/* ---- Ranges for each threshold -------------------------------------------------------------- */

/* A neighbour binds the left child from its own lowest bin upwards, and the right child from below
 * its highest bin downwards. This marks those two thresholds; spread_limits() does the rest. */
static void mark_limits(const neighbourhood *around, neighbour other) {
    const qw_grower *grower = around->grower;
    const double output = around->tree->nodes[other.node].output;
    limit(&around->tree->nodes[around->leaf].range, output, other.is_higher);
    if (!around->ranges) return;
    const qw_extent *own = grower->memory.extents;
    qw_extent *theirs = grower->memory.extents + grower->n_features;
    find_extents(around, other.node, theirs);
    for (int32_t i = 0; i < grower->n_features; i++) {
        const qw_feature *feature = &grower->share->features[i];
        qw_child_ranges *ranges = around->ranges + feature->first_cell;
        const bool binds_all = i == other.feature || (own[i].has_missing && theirs[i].has_missing);
        const int32_t first = binds_all ? 0 : theirs[i].low;
        const int32_t last = binds_all ? feature->n_bins - 1 : theirs[i].high - 1;
        if (first < feature->n_bins) limit(&ranges[first].left, output, other.is_higher);
        if (last >= 0) limit(&ranges[last].right, output, other.is_higher);
    }
}

static qw_range overlap(qw_range a, qw_range b) {
    return (qw_range){QW_MAX(a.low, b.low), QW_MIN(a.high, b.high)};
}

static void spread_limits(qw_child_ranges *ranges, int32_t n_bins) {
    for (int32_t i = 1, j = n_bins - 2; i < n_bins; i++, j--) {
        ranges[i].left = overlap(ranges[i].left, ranges[i - 1].left);
        ranges[j].right = overlap(ranges[j].right, ranges[j + 1].right);
    }
}

void qw_monotone_ranges(qw_grower *grower, qw_wave_node at, qw_child_ranges *ranges) {
    const qw_range open = {-QW_INFINITY, QW_INFINITY};
    const neighbourhood around = {grower, at.tree, at.node, ranges, NULL};
    qw_node_at(at)->range = open;
    for (int32_t i = 0; ranges && i < grower->share->bins.n_cells; i++)
        ranges[i] = (qw_child_ranges){open, open};
    visit_neighbours(&around, mark_limits);
    for (int32_t i = 0; ranges && i < grower->n_features; i++) {
        const qw_feature *feature = &grower->share->features[i];
        spread_limits(ranges + feature->first_cell, feature->n_bins);
    }
}
