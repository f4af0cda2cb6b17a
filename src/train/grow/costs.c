/* What CEGB remembers from split to split: the features that the model has paid for, and those that
 * each row has. The latter are kept as binned columns of 0 and 1, so that the histogram code counts
 * a node's unpaid rows like any other bin. */
#include "backend/steps.h"
#include "base/memory.h"
#include "steps/grow.h"
#include "train/grow/state.h"

double qw_coupled_cost(const qw_grower *grower, const qw_params *params, int32_t feature) {
    const qw_param_double_list costs = params->cegb_penalty_feature_coupled;
    const int32_t column = grower->share->features[feature].input_column;
    return column < costs.count ? params->cegb_tradeoff * costs.items[column] : 0;
}

static void free_unpaid(qw_grower *grower) {
    QW_DEVICE_FREE(grower->backend, grower->unpaid.codes);
    QW_DEVICE_FREE(grower->backend, grower->unpaid.columns);
    qw_free(grower->unpaid_columns);
    grower->unpaid = (qw_bins){0};
    grower->unpaid_columns = NULL;
}

qw_status qw_costs_prepare(qw_grower *grower, const qw_growth_rules *rules, qw_error *err) {
    if (!rules->has_lazy_costs || grower->unpaid.codes) return QW_OK;
    qw_status status = QW_OK;
    qw_backend *backend = grower->backend;
    qw_bins *unpaid = &grower->unpaid;
    unpaid->n_rows = grower->share->n_rows;
    unpaid->n_cells = grower->n_features;
    unpaid->n_columns =
        (int32_t)qw_divide_up(grower->n_features, QW_NARROW_SLAB_COLUMNS) * QW_NARROW_SLAB_COLUMNS;
    QW_TRY(QW_CALLOC(&grower->unpaid_columns, unpaid->n_columns, err));
    for (int32_t i = 0; i < grower->n_features; i++)
        grower->unpaid_columns[i] = (qw_code_range){i - 1, 1, 2};
    QW_TRY(QW_DEVICE_DUPLICATE(backend, &unpaid->columns, grower->unpaid_columns, unpaid->n_columns,
                               err));
    const size_t size_bytes = (size_t)unpaid->n_rows * (size_t)unpaid->n_columns;
    QW_TRY(QW_DEVICE_ALLOC(backend, &unpaid->codes, size_bytes, err));
    QW_TRY(backend->memory->fill(backend, (void *)unpaid->codes, 1, size_bytes, err));
    return QW_OK;
done:
    free_unpaid(grower);
    return status;
}

void qw_costs_free(qw_grower *grower) {
    free_unpaid(grower);
    qw_free(grower->is_used);
}

bool qw_costs_are_open(const qw_grower *grower) {
    for (int32_t i = 0; grower->rules.has_coupled_costs && i < grower->n_features; i++)
        if (grower->rules.features[i].coupled_cost != 0) return true;
    return false;
}

static qw_status pay_for_feature(qw_grower *grower, int32_t feature, qw_error *err) {
    qw_feature_rules *rules = &grower->rules.features[feature];
    grower->is_used[feature] = 1;
    if (rules->coupled_cost == 0) return QW_OK;
    rules->coupled_cost = 0;
    qw_feature_rules *copy = (qw_feature_rules *)grower->rules.split.feature_rules + feature;
    return QW_UPLOAD(grower->backend, copy, rules, 1, err);
}

/* The first split on a feature makes it cheaper for the other leaves, so they look at it again. */
qw_status qw_costs_after_split(qw_grower *grower, qw_wave_node parent, qw_error *err) {
    qw_tree_state *tree = parent.tree;
    const int32_t feature = qw_node_at(parent)->best.rule.feature;
    if (!grower->rules.has_coupled_costs || grower->is_used[feature]) return QW_OK;
    for (int32_t i = 0; i < tree->leaves.count; i++)
        if (qw_node_is_open(&tree->nodes[tree->leaves.items[i]]))
            qw_request_search(tree, tree->leaves.items[i], feature);
    return pay_for_feature(grower, feature, err);
}

bool qw_grower_has_memory(const qw_grower *grower) {
    return grower->rules.has_lazy_costs || grower->rules.has_coupled_costs;
}

static qw_status pay_for_rows(qw_grower *grower, const qw_grown_tree *tree, const uint8_t *in_bag,
                              qw_error *err) {
    qw_status status = QW_OK;
    qw_ascent *ascents = NULL; /* from each leaf, then from each node */
    qw_ascent *copy = NULL;
    const int32_t n_leaves = tree->n_leaves;
    QW_CHECK(QW_MALLOC(&ascents, 2 * (size_t)n_leaves - 1, err));
    ascents[n_leaves] = (qw_ascent){-1, -1};
    for (int32_t node = 0; node < n_leaves - 1; node++)
        for (int32_t side = 0; side < 2; side++) {
            const int32_t child = tree->nodes[node].children[side];
            ascents[child < 0 ? ~child : n_leaves + child] =
                (qw_ascent){node, tree->nodes[node].rule.feature};
        }
    QW_TRY(QW_DEVICE_DUPLICATE(grower->backend, &copy, ascents, 2 * (size_t)n_leaves - 1, err));
    const qw_payment_args args = {.leaves = tree->row_leaves,
                                  .in_bag = in_bag,
                                  .from_leaf = copy,
                                  .from_node = copy + n_leaves,
                                  .unpaid = (uint8_t *)grower->unpaid.codes,
                                  .n_rows = grower->unpaid.n_rows,
                                  .n_columns = grower->unpaid.n_columns};
    QW_TRY(qw_steps_run(grower->backend, QW_STEP(qw_pay_row, &args, args.n_rows), err));
done:
    QW_DEVICE_FREE(grower->backend, copy);
    qw_free(ascents);
    return status;
}

qw_status qw_grower_replay(qw_grower *grower, const qw_grown_tree *tree, const uint8_t *in_bag,
                           qw_error *err) {
    for (int32_t node = 0; node < tree->n_leaves - 1; node++)
        QW_CHECK(pay_for_feature(grower, tree->nodes[node].rule.feature, err));
    if (!grower->rules.has_lazy_costs || tree->n_leaves == 1) return QW_OK;
    return pay_for_rows(grower, tree, in_bag, err);
}
