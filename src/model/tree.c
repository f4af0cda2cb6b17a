#include "model/tree.h"

#include "base/memory.h"
#include "math/gain.h"

/* A tree and its arrays are one allocation, the categories last for their alignment. */
static size_t arrays_bytes(qw_tree_size size) {
    return (size_t)(size.n_leaves - 1) * sizeof(qw_tree_node) +
           (size_t)size.n_leaves * sizeof(qw_tree_leaf) +
           (size_t)size.n_terms * sizeof(qw_tree_term) +
           (size_t)size.n_categories * sizeof(int32_t);
}

qw_status qw_tree_create(qw_tree_size size, qw_tree **out, qw_error *err) {
    QW_CHECK(qw_alloc(out, 1, sizeof(qw_tree) + arrays_bytes(size), true, err));
    qw_tree *tree = *out;
    tree->n_leaves = size.n_leaves;
    tree->n_categories = size.n_categories;
    tree->n_terms = size.n_terms;
    tree->shrinkage = 1;
    tree->nodes = (qw_tree_node *)(tree + 1);
    tree->leaves = (qw_tree_leaf *)(tree->nodes + size.n_leaves - 1);
    tree->terms = (qw_tree_term *)(tree->leaves + size.n_leaves);
    tree->categories = (int32_t *)(tree->terms + size.n_terms);
    atomic_init(&tree->n_references, 1);
    return QW_OK;
}

qw_status qw_tree_copy(const qw_tree *tree, qw_tree **out, qw_error *err) {
    const qw_tree_size size = {tree->n_leaves, tree->n_categories, tree->n_terms};
    QW_CHECK(qw_tree_create(size, out, err));
    (*out)->is_linear = tree->is_linear;
    (*out)->shrinkage = tree->shrinkage;
    memcpy((*out)->nodes, tree->nodes, arrays_bytes(size));
    return QW_OK;
}

const qw_tree *qw_tree_retain(const qw_tree *tree) {
    ((qw_tree *)tree)->n_references++;
    return tree;
}

void qw_tree_free(const qw_tree *tree) {
    if (tree && --((qw_tree *)tree)->n_references == 0) qw_free((void *)tree);
}

int32_t qw_tree_n_sets(const qw_tree *tree) {
    int32_t count = 0;
    for (int32_t i = 0; i < tree->n_leaves - 1; i++) count += tree->nodes[i].is_categorical;
    return count;
}

static bool is_same_split(const qw_tree_node *a, const qw_tree_node *b) {
    if (a->column != b->column || a->children[0] != b->children[0] ||
        a->children[1] != b->children[1] || a->is_categorical != b->is_categorical ||
        a->missing != b->missing || a->default_left != b->default_left)
        return false;
    return a->is_categorical
               ? a->first_category == b->first_category && a->n_categories == b->n_categories
               : a->threshold == b->threshold;
}

bool qw_tree_has_same_splits(const qw_tree *a, const qw_tree *b) {
    if (a->n_leaves != b->n_leaves || a->n_categories != b->n_categories) return false;
    for (int32_t i = 0; i < a->n_leaves - 1; i++)
        if (!is_same_split(&a->nodes[i], &b->nodes[i])) return false;
    return memcmp(a->categories, b->categories, (size_t)a->n_categories * sizeof(int32_t)) == 0;
}

static void map_values(qw_tree *tree, double rate, double bias) {
    for (int32_t i = 0; i < tree->n_leaves - 1; i++)
        tree->nodes[i].value = qw_scaled_output(tree->nodes[i].value, rate, bias);
    for (int32_t i = 0; i < tree->n_leaves; i++) {
        qw_tree_leaf *leaf = &tree->leaves[i];
        leaf->value = qw_scaled_output(leaf->value, rate, bias);
        if (tree->is_linear) leaf->constant = qw_scaled_output(leaf->constant, rate, bias);
    }
}

qw_status qw_tree_of_constant(double value, int64_t n_rows, qw_tree **out, qw_error *err) {
    QW_CHECK(qw_tree_create((qw_tree_size){.n_leaves = 1}, out, err));
    (*out)->leaves[0] = (qw_tree_leaf){.value = value, .count = n_rows};
    return QW_OK;
}

void qw_tree_scale(qw_tree *tree, double rate) {
    map_values(tree, rate, 0);
    for (int32_t i = 0; i < tree->n_terms; i++)
        tree->terms[i].coefficient = qw_scaled_output(tree->terms[i].coefficient, rate, 0);
    tree->shrinkage *= rate;
}

void qw_tree_add_bias(qw_tree *tree, double bias) {
    map_values(tree, 1, bias);
    tree->shrinkage = 1;
}

static qw_status check_column(int32_t column, int32_t n_columns, qw_error *err) {
    if (column >= 0 && column < n_columns) return QW_OK;
    return QW_FAIL(err, QW_ERROR_FORMAT, "it uses feature %d, but the model has %d features",
                   column, n_columns);
}

/* `seen` is indexed by child, so from -n_leaves. No node enters `queue` twice. */
static qw_status check_shape(const qw_tree *tree, int32_t *seen, int32_t *queue, qw_error *err) {
    const int32_t n_nodes = tree->n_leaves - 1;
    int32_t n_queued = n_nodes > 0;
    for (int32_t next = 0; next < n_queued; next++) {
        for (int side = 0; side < 2; side++) {
            const int32_t child = tree->nodes[queue[next]].children[side];
            if (child < -tree->n_leaves || child >= n_nodes)
                return QW_FAIL(err, QW_ERROR_FORMAT, "node %d has child %d, which does not exist",
                               queue[next], child);
            if (child == 0 || seen[child]++)
                return QW_FAIL(err, QW_ERROR_FORMAT, "child %d of node %d is reached twice", child,
                               queue[next]);
            if (child > 0) queue[n_queued++] = child;
        }
    }
    if (n_queued == n_nodes) return QW_OK;
    return QW_FAIL(err, QW_ERROR_FORMAT, "only %d of its %d nodes are reached from the root",
                   n_queued, n_nodes);
}

qw_status qw_tree_check(const qw_tree *tree, int32_t n_columns, qw_error *err) {
    for (int32_t i = 0; i < tree->n_leaves - 1; i++)
        QW_CHECK(check_column(tree->nodes[i].column, n_columns, err));
    for (int32_t i = 0; i < tree->n_terms; i++)
        QW_CHECK(check_column(tree->terms[i].column, n_columns, err));
    const size_t n_leaves = (size_t)tree->n_leaves;
    int32_t *scratch = NULL;
    QW_CHECK(QW_CALLOC(&scratch, 3 * n_leaves, err));
    const qw_status status = check_shape(tree, scratch + n_leaves, scratch + 2 * n_leaves, err);
    qw_free(scratch);
    return status;
}
