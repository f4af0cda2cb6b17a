#include "train/convert.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/sort.h"
#include "binning/encoding.h"

static int compare_categories(const void *a, const void *b) {
    const int32_t x = *(const int32_t *)a;
    const int32_t y = *(const int32_t *)b;
    return (x > y) - (x < y);
}

/* For distinct ones. Counting those below each has no branches, and beats qsort() on a usual set.
 */
static void sort_categories(int32_t *categories, int32_t count) {
    enum { FEW = 32 };
    if (count > FEW) {
        qsort(categories, (size_t)count, sizeof *categories, compare_categories);
        return;
    }
    int32_t given[FEW];
    for (int32_t i = 0; i < FEW; i++) given[i] = i < count ? categories[i] : INT32_MAX;
    for (int32_t i = 0; i < count; i++) {
        int32_t n_below = 0;
        for (int32_t k = 0; k < FEW; k++) n_below += given[k] < given[i];
        categories[n_below] = given[i];
    }
}

/* ---- From bins to values -------------------------------------------------------------------- */

/* Counts the categories that go left, and lists them in order if `out` is not NULL. */
static int32_t list_categories(const qw_input_bins *input, const uint32_t *set, int32_t *out) {
    int32_t count = 0;
    for (int32_t word = 0; 32 * word < input->n_bins; word++)
        for (uint32_t bins = set[word]; bins; bins &= bins - 1, count++)
            if (out) out[count] = (int32_t)input->bounds[32 * word + __builtin_ctz(bins)];
    if (out) sort_categories(out, count);
    return count;
}

static const qw_input_bins *input_of(const qw_binning *binning, const qw_rule *rule) {
    return &binning->inputs[binning->features[rule->feature].input_column];
}

static int32_t count_categories(const qw_grown_tree *grown, const qw_binning *binning) {
    int32_t count = 0;
    for (int32_t i = 0; i < grown->n_leaves - 1; i++) {
        const qw_rule *rule = &grown->nodes[i].rule;
        const qw_input_bins *input = input_of(binning, rule);
        if (qw_feature_is_encoded(binning, rule->feature))
            count += qw_rule_categories(binning, rule, NULL);
        else if (input->is_categorical)
            count += list_categories(input, grown->sets + rule->threshold, NULL);
    }
    return count;
}

/* Prediction never reads a categorical node's `missing`, so it can tell the two kinds of split on
 * an encoded column apart where their sets are equal. */
static bool find_encoded_rule(const qw_tree *tree, const qw_tree_node *node,
                              const qw_binning *binning, qw_rule *out) {
    return node->is_categorical && node->missing == QW_MISSING_NAN &&
           qw_column_is_encoded(binning, node->column) &&
           qw_encoding_find_rule(binning->encoding, node->column,
                                 tree->categories + node->first_category, node->n_categories, out);
}

static void write_set(const qw_grown_tree *grown, int32_t index, const qw_binning *binning,
                      qw_tree *tree) {
    const qw_grown_node *from = &grown->nodes[index];
    qw_tree_node *node = &tree->nodes[index];
    int32_t *categories = tree->categories + node->first_category;
    if (!qw_feature_is_encoded(binning, from->rule.feature)) {
        qw_rule twin;
        node->n_categories = list_categories(input_of(binning, &from->rule),
                                             grown->sets + from->rule.threshold, categories);
        if (find_encoded_rule(tree, node, binning, &twin)) node->missing = QW_MISSING_NONE;
        return;
    }
    const bool is_swapped = qw_rule_is_swapped(binning, &from->rule);
    node->n_categories = qw_rule_categories(binning, &from->rule, categories);
    node->children[0] = from->children[is_swapped];
    node->children[1] = from->children[!is_swapped];
    node->missing = QW_MISSING_NAN;
    node->default_left = false;
}

qw_status qw_tree_from_grown(const qw_grown_tree *grown, const qw_binning *binning, qw_tree **out,
                             qw_error *err) {
    const qw_tree_size size = {grown->n_leaves, count_categories(grown, binning), 0};
    QW_CHECK(qw_tree_create(size, out, err));
    qw_tree *tree = *out;
    int32_t n_categories = 0;
    for (int32_t i = 0; i < grown->n_leaves - 1; i++) {
        const qw_grown_node *from = &grown->nodes[i];
        const qw_input_bins *input = input_of(binning, &from->rule);
        qw_tree_node *node = &tree->nodes[i];
        node->column = binning->features[from->rule.feature].input_column;
        memcpy(node->children, from->children, sizeof node->children);
        node->missing = input->missing;
        node->default_left = from->rule.default_left;
        node->is_categorical = input->is_categorical;
        node->gain = (float)from->gain;
        node->value = from->value.output;
        node->weight = from->value.weight;
        node->count = from->value.count;
        if (input->is_categorical) {
            node->first_category = n_categories;
            write_set(grown, i, binning, tree);
            n_categories += node->n_categories;
        } else {
            const double bound = input->bounds[from->rule.threshold];
            node->threshold = isnan(bound) ? QW_INFINITY : bound;
        }
    }
    for (int32_t i = 0; i < grown->n_leaves; i++) {
        tree->leaves[i].value = grown->leaves[i].output;
        tree->leaves[i].weight = grown->leaves[i].weight;
        tree->leaves[i].count = grown->leaves[i].count;
    }
    return QW_OK;
}

/* ---- From values to bins -------------------------------------------------------------------- */

static const qw_feature *feature_of(const qw_binning *binning, int32_t column) {
    const int32_t feature = binning->inputs[column].feature;
    return feature < 0 ? NULL : &binning->features[feature];
}

int64_t qw_tree_set_words(const qw_tree *tree, const qw_binning *binning) {
    int64_t n_words = 0;
    for (int32_t i = 0; i < tree->n_leaves - 1; i++) {
        const qw_feature *feature = feature_of(binning, tree->nodes[i].column);
        if (feature) n_words += qw_set_words(feature);
    }
    return n_words;
}

static bool has_category(const int32_t *sorted, int32_t count, int32_t category) {
    for (; count > 1; count -= count / 2) sorted += sorted[count / 2] <= category ? count / 2 : 0;
    return *sorted == category;
}

/* A category without a bin of its own is lost among the others, which go right. Validation sets
 * need this for every tree, so a sieve spares most bins the search, and all of them if the
 * categories are small. */
static bool mark_categories(const qw_tree *tree, const qw_tree_node *node,
                            const qw_input_bins *input, uint32_t *set) {
    enum { SIEVE_SIZE = 4096 };
    const int32_t *categories = tree->categories + node->first_category;
    const uint32_t last = node->n_categories ? (uint32_t)categories[node->n_categories - 1] : 0;
    bool sieve[SIEVE_SIZE] = {false};
    for (int32_t i = 0; i < node->n_categories; i++)
        sieve[(uint32_t)categories[i] % SIEVE_SIZE] = true;
    int32_t n_found = 0;
    for (int32_t first = 0; first < input->n_bins && n_found < node->n_categories; first += 32) {
        uint32_t word = 0;
        for (int32_t bin = QW_MAX(first, 1); bin < QW_MIN(first + 32, input->n_bins); bin++) {
            const uint32_t category = (uint32_t)(int32_t)input->bounds[bin];
            bool is_in = sieve[category % SIEVE_SIZE] & (category <= last);
            if (last >= SIEVE_SIZE && is_in)
                is_in = has_category(categories, node->n_categories, (int32_t)category);
            word |= (uint32_t)is_in << (bin - first);
            n_found += is_in;
        }
        set[first / 32] = word;
    }
    return n_found == node->n_categories;
}

static bool find_threshold(const qw_tree_node *node, const qw_input_bins *input, qw_rule *rule) {
    const int32_t last = input->n_bins - 1 - (input->missing == QW_MISSING_NAN);
    rule->threshold = (int32_t)qw_first_double_at_least(input->bounds, last, node->threshold);
    if (input->bounds[rule->threshold] != node->threshold) return false;
    if (node->missing == input->missing) return true;
    /* The two disagree on what is missing, which is harmless if it all goes where zero does. */
    rule->default_left = node->threshold >= 0;
    return node->missing == QW_MISSING_NONE || node->default_left == rule->default_left;
}

bool qw_tree_to_rules(const qw_tree *tree, const qw_binning *binning, qw_rule *rules,
                      uint32_t *sets, int32_t first_word) {
    for (int32_t i = 0; i < tree->n_terms; i++)
        if (!feature_of(binning, tree->terms[i].column)) return false;
    for (int32_t i = 0; i < tree->n_leaves - 1; i++) {
        const qw_tree_node *node = &tree->nodes[i];
        const qw_input_bins *input = &binning->inputs[node->column];
        const qw_feature *feature = feature_of(binning, node->column);
        if (find_encoded_rule(tree, node, binning, &rules[i])) continue;
        if (!feature || feature->is_categorical != node->is_categorical) return false;
        rules[i] = (qw_rule){input->feature, first_word, node->default_left};
        if (!node->is_categorical) {
            if (!find_threshold(node, input, &rules[i])) return false;
            continue;
        }
        memset(sets + first_word, 0, (size_t)qw_set_words(feature) * sizeof *sets);
        if (!mark_categories(tree, node, input, sets + first_word)) return false;
        first_word += qw_set_words(feature);
    }
    return true;
}

qw_status qw_tree_make_rules(const qw_tree *tree, const qw_binning *binning, qw_rule **rules,
                             qw_error *err) {
    QW_CHECK(QW_MALLOC(rules, tree->n_leaves + qw_tree_set_words(tree, binning), err));
    if (qw_tree_to_rules(tree, binning, *rules, (uint32_t *)(*rules + tree->n_leaves), 0))
        return QW_OK;
    qw_free(*rules);
    *rules = NULL;
    return QW_OK;
}

qw_status qw_trees_fit_bins(const qw_tree *const *trees, int32_t count, const qw_binning *binning,
                            bool *out, qw_error *err) {
    *out = true;
    for (int32_t i = 0; i < count && *out; i++) {
        qw_rule *rules = NULL;
        QW_CHECK(qw_tree_make_rules(trees[i], binning, &rules, err));
        *out = rules != NULL;
        qw_free(rules);
    }
    return QW_OK;
}
