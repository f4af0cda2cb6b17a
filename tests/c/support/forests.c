#include "forests.h"

#include <float.h>

#include "base/memory.h"
#include "check.h"

static const int32_t CATEGORIES[] = {0, 1, 2, 3, 31, 32, 63, 64, 1000, 5000, 70000, 200000};
static const double EDGES[] = {0,   -0.0,  QW_ZERO, -QW_ZERO, 1e-40,    -0.5,     -1,        0.1,
                               0.5, 1e300, -1e300,  FLT_MAX,  16777217, INFINITY, -INFINITY, 4e9};

static int32_t below(qw_lcg *lcg, size_t limit) {
    return (qw_lcg_31_bits(lcg) >> 8) % (int32_t)limit;
}

static double threshold(qw_lcg *lcg) {
    return below(lcg, 4) ? (below(lcg, 41) - 20) / 10.0 : EDGES[below(lcg, QW_COUNT_OF(EDGES))];
}

double forest_value(qw_lcg *lcg) {
    const double edge = threshold(lcg);
    const double toward = below(lcg, 2) ? INFINITY : -INFINITY;
    switch (below(lcg, 8)) {
    case 0: return NAN;
    case 1: return 0;
    case 2: return nextafter(edge, toward);
    case 3: return nextafterf((float)edge, (float)toward);
    case 4:
    case 5: return CATEGORIES[below(lcg, QW_COUNT_OF(CATEGORIES))] + 0.25 * below(lcg, 2);
    default: return edge;
    }
}

static void draw_rule(qw_tree *tree, qw_tree_node *node, forest_shape shape, qw_lcg *lcg) {
    node->column = below(lcg, (size_t)shape.n_columns);
    node->missing = (uint8_t)below(lcg, 3);
    node->default_left = below(lcg, 2);
    node->gain = qw_lcg_uniform(lcg);
    node->is_categorical = shape.has_sets && forest_has_codes(node->column) && below(lcg, 3) != 0;
    node->threshold = node->is_categorical ? 0 : threshold(lcg);
    if (!node->is_categorical) return;
    node->first_category = tree->n_categories;
    /* Only the fourth column has codes so high that its sets are lists. */
    const int32_t n_offered = below(lcg, QW_COUNT_OF(CATEGORIES) + 1 - (node->column == 3 ? 0 : 3));
    for (int32_t i = 0; i < n_offered; i++)
        if (below(lcg, 3)) tree->categories[tree->n_categories++] = CATEGORIES[i];
    node->n_categories = tree->n_categories - node->first_category;
}

static void draw_leaf(qw_tree *tree, qw_tree_leaf *leaf, forest_shape shape, qw_lcg *lcg) {
    leaf->value = (qw_lcg_uniform(lcg) - 0.5) / 0.7;
    leaf->count = leaf == tree->leaves ? 1 : below(lcg, 20);
    if (!tree->is_linear) return;
    leaf->constant = qw_lcg_uniform(lcg) / 0.3;
    leaf->first_term = tree->n_terms;
    for (leaf->n_terms = 0; leaf->n_terms < 3 && below(lcg, 3); leaf->n_terms++)
        tree->terms[tree->n_terms++] =
            (qw_tree_term){below(lcg, (size_t)shape.n_columns), qw_lcg_uniform(lcg) / 0.9};
}

static int64_t count_of(const qw_tree *tree, int32_t child) {
    return child < 0 ? tree->leaves[~child].count : tree->nodes[child].count;
}

static qw_tree *draw_tree(forest_shape shape, qw_lcg *lcg) {
    const int32_t n =
        shape.is_chain ? shape.most_leaves : 1 + below(lcg, (size_t)shape.most_leaves);
    qw_tree *tree = NULL;
    int32_t **links = NULL; /* for each leaf, the child that leads to it */
    CHECK_OK(qw_tree_create((qw_tree_size){n, n * QW_COUNT_OF(CATEGORIES), 3 * n}, &tree, ERR));
    CHECK_OK(QW_CALLOC(&links, n, ERR));
    tree->n_categories = 0;
    tree->n_terms = 0;
    tree->is_linear = shape.is_linear && below(lcg, 4);
    for (int32_t i = 0; i < n - 1; i++) {
        const int32_t leaf = shape.is_chain ? i : below(lcg, (size_t)i + 1);
        qw_tree_node *node = &tree->nodes[i];
        draw_rule(tree, node, shape, lcg);
        if (links[leaf]) *links[leaf] = i;
        *(links[leaf] = &node->children[0]) = ~leaf;
        *(links[i + 1] = &node->children[1]) = ~(i + 1);
    }
    for (int32_t i = 0; i < n; i++) draw_leaf(tree, &tree->leaves[i], shape, lcg);
    for (int32_t i = n - 2; i >= 0; i--)
        for (int side = 0; side < 2; side++)
            tree->nodes[i].count += count_of(tree, tree->nodes[i].children[side]);
    qw_free((void *)links);

    /* The same, without the spare room. */
    qw_tree *tight = NULL;
    CHECK_OK(qw_tree_create((qw_tree_size){n, tree->n_categories, tree->n_terms}, &tight, ERR));
    tight->is_linear = tree->is_linear;
    memcpy(tight->nodes, tree->nodes, (size_t)((char *)tight->categories - (char *)tight->nodes));
    memcpy(tight->categories, tree->categories, (size_t)tree->n_categories * sizeof(int32_t));
    qw_tree_free(tree);
    CHECK_OK(qw_tree_check(tight, shape.n_columns, ERR));
    return tight;
}

qw_model *forest_empty(int32_t n_columns, int32_t n_classes) {
    qw_model *model = NULL;
    qw_schema *schema = NULL;
    CHECK_OK(qw_model_new(&model, ERR));
    CHECK_OK(qw_schema_create(n_columns, NULL, &schema, ERR));
    CHECK_OK(qw_model_set_schema(model, schema, ERR));
    model->n_classes = n_classes;
    model->settings->link =
        n_classes > 1 ? (qw_link){QW_OBJECTIVE_MULTICLASS, QW_TRANSFORM_SOFTMAX, n_classes, 1}
                      : (qw_link){QW_OBJECTIVE_BINARY, QW_TRANSFORM_SIGMOID, 1, 0.5};
    return model;
}

void forest_add_round(qw_model *model, forest_shape shape, qw_lcg *lcg) {
    const qw_tree **trees = NULL;
    CHECK_OK(QW_CALLOC(&trees, shape.n_classes, ERR));
    for (int32_t k = 0; k < shape.n_classes; k++) trees[k] = draw_tree(shape, lcg);
    CHECK_OK(
        qw_model_apply(model, &(qw_model_change){.added = trees, .n_added = shape.n_classes}, ERR));
    for (int32_t k = 0; k < shape.n_classes; k++) qw_tree_free(trees[k]);
    qw_free((void *)trees);
}

qw_model *forest_random(forest_shape shape, qw_lcg *lcg) {
    qw_model *model = forest_empty(shape.n_columns, shape.n_classes);
    for (int32_t round = 0; round < shape.n_rounds; round++) forest_add_round(model, shape, lcg);
    return model;
}

/* ---- The reference -------------------------------------------------------------------------- */

static double value_in(const double *row, int32_t column) {
    return fabs(row[column]) <= QW_ZERO ? 0 : row[column];
}

static bool goes_left(const qw_tree *tree, const qw_tree_node *node, const double *row) {
    double value = value_in(row, node->column);
    if (node->is_categorical) {
        for (int32_t i = 0; i < node->n_categories; i++)
            if (tree->categories[node->first_category + i] == value) return true;
        return false;
    }
    if (isnan(value) && node->missing != QW_MISSING_NAN) value = 0;
    if (isnan(value) || (value == 0 && node->missing == QW_MISSING_ZERO)) return node->default_left;
    return value <= node->threshold;
}

int32_t plain_leaf(const qw_tree *tree, const double *row) {
    int32_t at = tree->n_leaves > 1 ? 0 : ~0;
    while (at >= 0) at = tree->nodes[at].children[!goes_left(tree, &tree->nodes[at], row)];
    return ~at;
}

double plain_output(const qw_tree *tree, const double *row) {
    const qw_tree_leaf *leaf = &tree->leaves[plain_leaf(tree, row)];
    double sum = tree->is_linear ? leaf->constant : leaf->value;
    for (int32_t i = leaf->first_term; i < leaf->first_term + leaf->n_terms; i++) {
        if (isnan(row[tree->terms[i].column])) return leaf->value;
        sum += tree->terms[i].coefficient * value_in(row, tree->terms[i].column);
    }
    return sum;
}

/* The mean output when only the columns in `known` are. NOLINTNEXTLINE(misc-no-recursion) */
static double mean_given(const qw_tree *tree, int32_t at, const double *row, uint32_t known) {
    if (at < 0) return tree->leaves[~at].value;
    const qw_tree_node *node = &tree->nodes[at];
    if (known >> node->column & 1)
        return mean_given(tree, node->children[!goes_left(tree, node, row)], row, known);
    double sum = 0;
    for (int side = 0; side < 2; side++)
        sum += (double)count_of(tree, node->children[side]) *
               mean_given(tree, node->children[side], row, known);
    return node->count ? sum / (double)node->count : 0;
}

void plain_contributions(const qw_tree *tree, const double *row, int32_t n_columns, double *out) {
    for (uint32_t known = 0; known < 1U << n_columns; known++) {
        const int32_t size = __builtin_popcount(known);
        const double mean = mean_given(tree, tree->n_leaves > 1 ? 0 : ~0, row, known);
        if (size == 0) out[n_columns] += mean;
        for (int32_t i = 0; i < n_columns; i++) {
            const int32_t has = (int32_t)(known >> i & 1);
            const double orders = tgamma(size - has + 1) * tgamma(n_columns - size + has);
            out[i] += (has ? mean : -mean) * orders / tgamma(n_columns + 1);
        }
    }
}
