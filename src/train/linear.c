#include "train/linear.h"

#include "base/log.h"
#include "base/memory.h"
#include "binning/binning.h"
#include "cluster/reduce.h"
#include "steps/score.h"
#include "train/solve.h"

/* Bounds the table of exact sums at about 20 MB. Larger trees take several passes. */
enum { PASS_SUMS = 1 << 15 };

/* ---- Terms ---------------------------------------------------------------------------------- */

void qw_linear_set_constants(qw_tree *tree) {
    tree->is_linear = true;
    for (int32_t i = 0; i < tree->n_leaves; i++) tree->leaves[i].constant = tree->leaves[i].value;
    for (int32_t i = 0; i < tree->n_terms; i++) tree->terms[i].coefficient = 0;
}

/* The leaves must already describe their runs of `terms`. */
static qw_status replace_terms(qw_tree **tree, const qw_tree_term *terms, int32_t count,
                               qw_error *err) {
    const qw_tree *old = *tree;
    qw_tree *next = NULL;
    QW_CHECK(qw_tree_create((qw_tree_size){old->n_leaves, old->n_categories, count}, &next, err));
    next->is_linear = true;
    next->shrinkage = old->shrinkage;
    memcpy(next->nodes, old->nodes, (size_t)(old->n_leaves - 1) * sizeof *old->nodes);
    memcpy(next->leaves, old->leaves, (size_t)old->n_leaves * sizeof *old->leaves);
    memcpy(next->categories, old->categories, (size_t)old->n_categories * sizeof *old->categories);
    for (int32_t i = 0; i < count; i++) next->terms[i] = terms[i];
    qw_tree_free(old);
    *tree = next;
    return QW_OK;
}

typedef struct term_list {
    qw_tree_term *items;
    size_t capacity;
    int32_t count;
} term_list;

/* Adds a column to the ascending run that starts at `first`, unless it is there. */
static qw_status insert_term(term_list *terms, int32_t first, int32_t column, qw_error *err) {
    int32_t at = first;
    while (at < terms->count && terms->items[at].column < column) at++;
    if (at < terms->count && terms->items[at].column == column) return QW_OK;
    QW_CHECK(QW_RESERVE(&terms->items, &terms->capacity, terms->count + 1, err));
    memmove(&terms->items[at + 1], &terms->items[at],
            (size_t)(terms->count++ - at) * sizeof *terms->items);
    terms->items[at] = (qw_tree_term){column, 0};
    return QW_OK;
}

/* The parent of each leaf and node, -1 for the root, by child number from `*memory + n_leaves`. */
static qw_status list_parents(const qw_tree *tree, int32_t **memory, qw_error *err) {
    QW_CHECK(QW_MALLOC(memory, 2 * (int64_t)tree->n_leaves, err));
    int32_t *parents = *memory + tree->n_leaves;
    parents[tree->n_leaves > 1 ? 0 : ~0] = -1;
    for (int32_t i = 0; i < tree->n_leaves - 1; i++)
        parents[tree->nodes[i].children[0]] = parents[tree->nodes[i].children[1]] = i;
    return QW_OK;
}

qw_status qw_linear_add_terms(qw_tree **tree, qw_error *err) {
    const int32_t n_leaves = (*tree)->n_leaves;
    const qw_tree_node *nodes = (*tree)->nodes;
    qw_status status = QW_OK;
    term_list terms = {0};
    int32_t *memory = NULL;
    QW_CHECK(list_parents(*tree, &memory, err));
    const int32_t *parents = memory + n_leaves;
    for (int32_t i = 0; i < n_leaves; i++) {
        qw_tree_leaf *leaf = &(*tree)->leaves[i];
        leaf->first_term = terms.count;
        for (int32_t node = parents[~i]; node >= 0; node = parents[node])
            if (!nodes[node].is_categorical)
                QW_TRY(insert_term(&terms, leaf->first_term, nodes[node].column, err));
        leaf->n_terms = terms.count - leaf->first_term;
    }
    QW_TRY(replace_terms(tree, terms.items, terms.count, err));
    qw_linear_set_constants(*tree);
done:
    qw_free(terms.items);
    qw_free(memory);
    return status;
}

qw_status qw_linear_prune(qw_tree **tree, qw_error *err) {
    qw_tree_term *terms = (*tree)->terms;
    int32_t count = 0;
    for (int32_t i = 0; i < (*tree)->n_leaves; i++) {
        qw_tree_leaf *leaf = &(*tree)->leaves[i];
        const int32_t first = count;
        for (int32_t j = leaf->first_term; j < leaf->first_term + leaf->n_terms; j++)
            if (fabs(terms[j].coefficient) > QW_ZERO) terms[count++] = terms[j];
        leaf->first_term = first;
        leaf->n_terms = count - first;
    }
    return count == (*tree)->n_terms ? QW_OK : replace_terms(tree, terms, count, err);
}

/* ---- Fitting -------------------------------------------------------------------------------- */

/* Spreads a leaf's sums, after its count, into n rows of n + 1. */
static void fill_system(const double *sums, int64_t n, double lambda, double *system) {
    for (int64_t i = 0; i < n; i++) {
        system[i * (n + 1) + n] = -*sums++;
        for (int64_t j = i; j < n; j++) system[i * (n + 1) + j] = system[j * (n + 1) + i] = *sums++;
        if (i < n - 1) system[i * (n + 1) + i] += lambda;
    }
}

static bool are_finite(const double *values, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(values[i])) return false;
    return true;
}

static qw_status solve_leaf(qw_tree *tree, qw_tree_leaf *leaf, const double *sums, double lambda,
                            qw_error *err) {
    const int64_t n = leaf->n_terms + 1;
    if (sums[0] < (double)n || !are_finite(sums, qw_system_n_sums(leaf->n_terms))) return QW_OK;
    qw_status status = QW_OK;
    double *system = NULL;
    int32_t *order = NULL;
    QW_TRY(QW_MALLOC(&system, n * (n + 2), err));
    QW_TRY(QW_MALLOC(&order, n, err));
    double *solution = system + n * (n + 1);
    fill_system(sums + 1, n, lambda, system);
    qw_solve(system, (int32_t)n, order, solution);
    if (!are_finite(solution, n)) goto done;
    for (int32_t i = 0; i < leaf->n_terms; i++)
        tree->terms[leaf->first_term + i].coefficient = solution[i];
    leaf->constant = solution[n - 1];
done:
    qw_free(order);
    qw_free(system);
    return status;
}

/* Growth has ordered the values on the two sides of a split on a monotone feature. Unequal slopes,
 * in any feature, would cross somewhere. In other leaves no monotone feature counts at all. */
static bool must_stay_constant(const qw_params *params, const qw_tree *tree, const int32_t *parents,
                               int32_t leaf) {
    const qw_param_int_list directions = params->monotone_constraints;
    for (int32_t node = parents[~leaf]; directions.count && node >= 0; node = parents[node]) {
        const int32_t column = tree->nodes[node].column;
        if (column < directions.count && directions.items[column] != 0) return true;
    }
    return false;
}

/* Exact sums are 79 times the size of doubles, so they are rounded where they lie. */
static qw_status sum_systems(const qw_share *share, qw_step_call call, double *out, int64_t n_sums,
                             qw_error *err) {
    qw_backend *backend = share->backend;
    qw_status status = QW_OK;
    qw_rounding_args args = {0};
    QW_TRY(QW_DEVICE_ALLOC(backend, &args.sums, n_sums, err));
    QW_TRY(QW_DEVICE_ALLOC(backend, &args.out, n_sums, err));
    QW_TRY(qw_reduce_tally(backend, share->ranks, call, (int64_t *)args.sums,
                           n_sums * QW_EXACT_LIMBS, err));
    QW_TRY(qw_steps_run(backend, QW_STEP(qw_round_sum, &args, n_sums), err));
    QW_TRY(QW_DOWNLOAD(backend, out, args.out, n_sums, err));
done:
    QW_DEVICE_FREE(backend, args.out);
    QW_DEVICE_FREE(backend, args.sums);
    return status;
}

/* Fits as many leaves from `*next` on as one pass takes, and moves `*next` past them. */
static qw_status fit_some(const qw_leaf_fit *fit, qw_system_args args, qw_tree *tree, int32_t *next,
                          qw_error *err) {
    qw_status status = QW_OK;
    qw_leaf_system *systems = NULL;
    double *sums = NULL;
    int32_t *parents = NULL;
    QW_TRY(list_parents(tree, &parents, err));
    QW_TRY(QW_MALLOC(&systems, tree->n_leaves, err));
    for (int32_t i = 0; i < tree->n_leaves; i++)
        systems[i] = (qw_leaf_system){-1, tree->leaves[i].first_term, tree->leaves[i].n_terms};
    const int32_t first = *next;
    int64_t n_sums = 0;
    for (; *next < QW_MIN(tree->n_leaves, first + QW_SYSTEM_LEAVES) && n_sums < PASS_SUMS;
         ++*next) {
        if (must_stay_constant(fit->params, tree, parents + tree->n_leaves, *next)) continue;
        systems[*next].first_sum = n_sums;
        n_sums += qw_system_n_sums(tree->leaves[*next].n_terms);
    }
    if (n_sums == 0) goto done;
    QW_TRY(QW_MALLOC(&sums, n_sums, err));
    QW_TRY(QW_DEVICE_DUPLICATE(fit->share->backend, &args.systems, systems, tree->n_leaves, err));
    qw_step_call call = QW_STEP(qw_sum_systems, &args, fit->share->n_rows);
    call.item_rows = (int32_t)QW_MIN(n_sums / tree->n_leaves + 1, PASS_SUMS);
    QW_TRY(sum_systems(fit->share, call, sums, n_sums, err));
    for (int32_t i = first; i < *next; i++)
        if (systems[i].first_sum >= 0)
            QW_TRY(solve_leaf(tree, &tree->leaves[i], sums + systems[i].first_sum,
                              fit->params->linear_lambda, err));
done:
    QW_DEVICE_FREE(fit->share->backend, args.systems);
    qw_free(parents);
    qw_free(sums);
    qw_free(systems);
    return status;
}

qw_status qw_linear_fit(const qw_leaf_fit *fit, qw_tree *tree, qw_error *err) {
    const qw_share *share = fit->share;
    qw_status status = QW_OK;
    qw_system_args args = {
        fit->gradients, share->raw_values, share->n_rows, fit->row_leaves, NULL, NULL};
    int32_t *features = NULL;
    QW_TRY(QW_MALLOC(&features, tree->n_terms, err));
    for (int32_t i = 0; i < tree->n_terms; i++)
        QW_TRY(qw_linear_feature(share, tree->terms[i].column, &features[i], err));
    QW_TRY(QW_DEVICE_DUPLICATE(share->backend, &args.features, features, tree->n_terms, err));
    for (int32_t next = 0; next < tree->n_leaves;) {
        QW_TRY(qw_progress("training", 0, 0, err));
        QW_TRY(fit_some(fit, args, tree, &next, err));
    }
done:
    QW_DEVICE_FREE(share->backend, args.features);
    qw_free(features);
    return status;
}

qw_status qw_linear_feature(const qw_share *share, int32_t column, int32_t *out, qw_error *err) {
    *out = share->binning->inputs[column].feature;
    if (*out >= 0 && (share->raw_values || share->n_rows == 0)) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "The model's linear leaves need the raw values of column %d, which the Dataset "
                   "does not keep; build it with linear_tree=true",
                   column);
}
