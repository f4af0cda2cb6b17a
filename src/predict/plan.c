#include "predict/plan.h"

#include "base/log.h"
#include "base/memory.h"
#include "math/bits.h"
#include "predict/background.h"

/* The sets of a column with a higher limit are lists. */
enum { MAX_BIT_LIMIT = 4096 };

enum { VALUES_PER_STEP = 4 }; /* adding so many takes about as long as visiting a node */

static int32_t kind_of(const qw_tree_node *node) {
    if (node->is_categorical) return QW_SLOT_CATEGORY;
    if (node->missing == QW_MISSING_NONE) return QW_SLOT_NAN_IS_ZERO;
    if (node->missing == QW_MISSING_NAN)
        return node->default_left ? QW_SLOT_NAN_LEFT : QW_SLOT_NAN_RIGHT;
    return node->default_left ? QW_SLOT_ZERO_LEFT : QW_SLOT_ZERO_RIGHT;
}

static uint32_t find_slot(const qw_plan *plan, int32_t column, int32_t kind) {
    int32_t slot = plan->packed.first_slots[column];
    while (plan->packed.forest.slots[slot].kind != kind) slot++;
    return (uint32_t)slot;
}

/* ---- Sets ----------------------------------------------------------------------------------- */

static int64_t set_words(const qw_tree_node *node, uint32_t limit) {
    return 1 + (limit > MAX_BIT_LIMIT ? (int64_t)node->n_categories : limit / 32);
}

qw_packed_node qw_plan_pack_node(qw_plan *plan, const qw_tree *tree, const qw_tree_node *node) {
    const uint32_t slot = find_slot(plan, node->column, kind_of(node));
    if (!node->is_categorical) return (qw_packed_node){qw_sort_key(node->threshold), slot, 0};
    const uint32_t limit = plan->packed.forest.slots[slot].limit;
    const bool is_list = limit > MAX_BIT_LIMIT;
    const int64_t start = plan->packed.n_set_words;
    uint32_t *set = (uint32_t *)plan->packed.forest.sets + start;
    for (int32_t i = 0; i < node->n_categories; i++) {
        const uint32_t category = (uint32_t)tree->categories[node->first_category + i];
        if (is_list)
            set[++set[0]] = category;
        else
            set[category / 32] |= 1U << category % 32;
    }
    plan->packed.n_set_words += set_words(node, limit);
    return (qw_packed_node){(uint64_t)start, slot | QW_SET_NODE | (is_list ? QW_LIST_NODE : 0), 0};
}

/* ---- Slots ---------------------------------------------------------------------------------- */

typedef struct survey {
    uint8_t *kinds;   /* for each column, a bit for each slot that it needs */
    uint32_t *limits; /* for each column, that of its categories */
    int64_t n_nodes;
    int64_t n_set_words;
    int64_t n_terms;
    int32_t most_leaves;
    int32_t n_sharing; /* consecutive trees of the model that are packed as one */
    bool is_linear;
} survey;

/* The classes, if they share the splits of every round; otherwise 1. */
static int32_t count_sharing(const qw_model *model, qw_predict_kind kind) {
    if (kind != QW_PREDICT_VALUE && kind != QW_PREDICT_RAW && kind != QW_PREDICT_LEAF) return 1;
    for (int32_t i = 0; model->n_classes > 1 && i < model->n_trees; i++) {
        const qw_tree *first = model->trees[i - i % model->n_classes];
        if (model->trees[i]->is_linear || !qw_tree_has_same_splits(model->trees[i], first))
            return 1;
    }
    return model->n_trees ? model->n_classes : 1;
}

static void survey_tree(const qw_tree *tree, bool wants_terms, survey *found) {
    const bool is_linear = tree->is_linear && wants_terms;
    for (const qw_tree_node *node = tree->nodes; node < tree->nodes + tree->n_leaves - 1; node++) {
        found->kinds[node->column] |= 1 << kind_of(node);
        if (!node->is_categorical || node->n_categories == 0) continue;
        const uint32_t last =
            (uint32_t)tree->categories[node->first_category + node->n_categories - 1];
        found->limits[node->column] = QW_MAX(found->limits[node->column], last + 1);
    }
    for (int32_t i = 0; is_linear && i < tree->n_terms; i++, found->n_terms++)
        found->kinds[tree->terms[i].column] |= 1 << QW_SLOT_VALUE;
    found->n_nodes += 2 * (int64_t)tree->n_leaves - 1;
    found->most_leaves = QW_MAX(found->most_leaves, tree->n_leaves);
    found->is_linear |= is_linear;
}

/* Once the limits are known. Returns the tree's mode. */
static uint8_t survey_sets(const qw_tree *tree, survey *found) {
    uint8_t mode = found->is_linear && tree->is_linear ? QW_WALK_GENERAL : 0;
    for (const qw_tree_node *node = tree->nodes; node < tree->nodes + tree->n_leaves - 1; node++) {
        if (!node->is_categorical) continue;
        found->n_set_words += set_words(node, found->limits[node->column]);
        mode |= found->limits[node->column] > MAX_BIT_LIMIT ? QW_WALK_ANY : QW_WALK_GENERAL;
    }
    return mode;
}

static qw_status make_slots(qw_plan *plan, const survey *found, qw_error *err) {
    const uint8_t *kinds = found->kinds;
    enum { MAX_SLOTS = 1 << 26 }; /* so that a warp's keys have 32-bit offsets */
    int64_t n_slots = 0;
    for (int32_t i = 0; i < plan->packed.n_columns; i++) n_slots += __builtin_popcount(kinds[i]);
    if (n_slots > MAX_SLOTS)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "The trees use too many features to predict with");
    qw_slot *slots = NULL;
    QW_CHECK(QW_MALLOC(&slots, n_slots, err));
    plan->packed.forest.slots = slots;
    QW_CHECK(QW_MALLOC(&plan->packed.first_slots, (size_t)plan->packed.n_columns + 1, err));
    QW_CHECK(QW_MALLOC(&plan->packed.columns, n_slots, err));
    for (int32_t column = 0; column < plan->packed.n_columns; column++) {
        plan->packed.first_slots[column] = plan->packed.forest.n_slots;
        for (uint32_t left = kinds[column]; left; left &= left - 1)
            slots[plan->packed.forest.n_slots++] = (qw_slot){
                column, plan->packed.n_inputs, __builtin_ctz(left), found->limits[column]};
        plan->packed.has_categories |= kinds[column] >> QW_SLOT_CATEGORY & 1;
        if (kinds[column]) plan->packed.columns[plan->packed.n_inputs++] = column;
    }
    plan->packed.first_slots[plan->packed.n_columns] = plan->packed.forest.n_slots;
    return QW_OK;
}

/* ---- Nodes ---------------------------------------------------------------------------------- */

static void pack_leaf(qw_plan *plan, const qw_tree *tree, int32_t index, int64_t at) {
    const qw_forest *forest = &plan->packed.forest;
    const qw_tree_leaf *leaf = &tree->leaves[index];
    ((qw_packed_node *)forest->nodes)[at] = (qw_packed_node){QW_HIGHEST_KEY, 0, 0};
    ((double *)forest->values)[at] = plan->packed.kind == QW_PREDICT_LEAF ? index : leaf->value;
    if (!forest->linear) return;
    ((qw_linear_leaf *)forest->linear)[at] = (qw_linear_leaf){
        tree->is_linear ? leaf->constant : leaf->value, (uint32_t)plan->packed.n_terms,
        tree->is_linear ? (uint32_t)leaf->n_terms : 0};
    for (int32_t i = 0; tree->is_linear && i < leaf->n_terms; i++) {
        const qw_tree_term *term = &tree->terms[leaf->first_term + i];
        ((qw_packed_term *)forest->terms)[plan->packed.n_terms++] =
            (qw_packed_term){term->coefficient, find_slot(plan, term->column, QW_SLOT_VALUE)};
    }
}

/* Level after level, so that the nodes which every row visits share a few cache lines. */
static qw_packed_tree pack_tree(qw_plan *plan, const qw_tree *tree, int32_t *queue) {
    qw_packed_tree packed = {(uint32_t)plan->packed.n_nodes, 0};
    qw_packed_node *nodes = (qw_packed_node *)plan->packed.forest.nodes + packed.root;
    int32_t n_queued = 1;
    queue[0] = tree->n_leaves > 1 ? 0 : ~0;
    for (int32_t i = 0, level_end = 1; i < n_queued; i++) {
        if (i == level_end) {
            packed.depth++;
            level_end = n_queued;
        }
        if (queue[i] < 0) {
            pack_leaf(plan, tree, ~queue[i], plan->packed.n_nodes + i);
            continue;
        }
        const qw_tree_node *node = &tree->nodes[queue[i]];
        nodes[i] = qw_plan_pack_node(plan, tree, node);
        nodes[i].child = (uint32_t)(n_queued - i);
        queue[n_queued++] = node->children[0];
        queue[n_queued++] = node->children[1];
    }
    plan->packed.n_nodes += n_queued;
    return packed;
}

/* Gives the leaves of the tree that was packed last the values of all the trees that it stands for.
 */
static void pack_vectors(qw_plan *plan, const qw_tree *const *trees, const int32_t *queue) {
    qw_packed_model *packed = &plan->packed;
    const int32_t n_nodes = 2 * trees[0]->n_leaves - 1;
    double *places = (double *)packed->forest.values + packed->n_nodes - n_nodes;
    double *vectors = (double *)packed->forest.vectors;
    for (int32_t i = 0; i < n_nodes; i++) {
        if (queue[i] >= 0) continue;
        places[i] = (double)packed->n_vector_values;
        for (int32_t k = 0; k < packed->forest.n_classes; k++)
            vectors[packed->n_vector_values++] =
                packed->kind == QW_PREDICT_LEAF ? ~queue[i] : trees[k]->leaves[~queue[i]].value;
    }
    packed->steps_per_row += packed->forest.n_classes / VALUES_PER_STEP;
}

static qw_status add_nodes(qw_plan *plan, const survey *found, qw_error *err) {
    qw_status status = QW_OK;
    qw_forest *forest = &plan->packed.forest;
    const qw_model *model = plan->model;
    int32_t *queue = NULL;
    QW_TRY(QW_MALLOC(&queue, 2 * (size_t)found->most_leaves, err));
    QW_TRY(QW_MALLOC(&forest->trees, model->n_trees, err));
    QW_TRY(QW_MALLOC_ALIGNED(&forest->nodes, found->n_nodes, err));
    QW_TRY(QW_CALLOC(&forest->values, found->n_nodes, err));
    if (found->is_linear) {
        QW_TRY(QW_CALLOC(&forest->linear, found->n_nodes, err));
        QW_TRY(QW_CALLOC(&forest->terms, found->n_terms, err));
    }
    const int64_t n_leaves = (found->n_nodes + plan->packed.n_trees) / 2;
    if (found->n_sharing > 1) QW_TRY(QW_MALLOC(&forest->vectors, n_leaves * found->n_sharing, err));
    for (int64_t i = 0; i < plan->packed.n_trees; i++) {
        const qw_tree *const *trees = model->trees + i * found->n_sharing;
        QW_TRY(qw_progress("preparing the model", i, plan->packed.n_trees, err));
        ((qw_packed_tree *)forest->trees)[i] = pack_tree(plan, *trees, queue);
        if (forest->vectors) pack_vectors(plan, trees, queue);
        plan->packed.steps_per_row += forest->trees[i].depth + 1;
    }
done:
    qw_free(queue);
    return status;
}

/* ---- Plans ---------------------------------------------------------------------------------- */

static qw_status fill_plan(qw_plan *plan, survey *found, qw_error *err) {
    const qw_model *model = plan->model;
    found->n_sharing = count_sharing(model, plan->packed.kind);
    plan->packed.n_trees = model->n_trees / found->n_sharing;
    if (found->n_sharing > 1) plan->packed.mode = QW_WALK_ANY;
    plan->packed.n_columns = qw_model_schema(model)->n_columns;
    plan->packed.forest.n_classes = model->n_classes;
    plan->packed.forest.n_rounds = model->n_trees / model->n_classes;
    QW_CHECK(QW_CALLOC(&found->kinds, plan->packed.n_columns, err));
    QW_CHECK(QW_CALLOC(&found->limits, plan->packed.n_columns, err));
    QW_CHECK(QW_MALLOC(&plan->packed.tree_modes, model->n_trees, err));
    for (int32_t i = 0; i < model->n_trees; i += found->n_sharing)
        survey_tree(model->trees[i], plan->packed.kind != QW_PREDICT_LEAF, found);
    for (int64_t i = 0; i < plan->packed.n_trees; i++) {
        plan->packed.tree_modes[i] = survey_sets(model->trees[i * found->n_sharing], found);
        plan->packed.mode |= plan->packed.tree_modes[i];
    }
    if (QW_MAX(found->n_nodes, QW_MAX(found->n_set_words, found->n_terms)) > INT32_MAX)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "These %d trees are too large to predict with at once: take fewer rounds",
                       model->n_trees);
    QW_CHECK(make_slots(plan, found, err));
    QW_CHECK(QW_CALLOC(&plan->packed.forest.sets, found->n_set_words, err));
    plan->packed.steps_per_row = plan->packed.forest.n_slots + plan->packed.forest.n_classes;
    if (!qw_kind_explains(plan->packed.kind)) return add_nodes(plan, found, err);
    if (found->is_linear)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "Predicting SHAP feature contributions is not possible with linear trees");
    QW_CHECK(qw_plan_add_shap_paths(plan, err));
    if (plan->packed.kind == QW_PREDICT_INTERACTION) return qw_plan_add_shap_pairs(plan, err);
    return plan->packed.kind == QW_PREDICT_INTERVENTIONAL ? qw_plan_add_binomials(plan, err)
                                                          : QW_OK;
}

qw_status qw_plan_create(const qw_model *model, qw_predict_kind kind, qw_rounds rounds,
                         qw_plan **out, qw_error *err) {
    qw_status status = QW_OK;
    qw_plan *plan = NULL;
    survey found = {.n_set_words = 1}; /* the word that numerical nodes read */
    *out = NULL;
    QW_CHECK(QW_CALLOC(&plan, 1, err));
    plan->n_references = 1;
    plan->packed.kind = kind;
    plan->packed.n_set_words = found.n_set_words;
    QW_TRY(qw_model_copy(model, rounds, &plan->model, err));
    QW_TRY(fill_plan(plan, &found, err));
    QW_TRY(qw_model_uses(plan->model, &plan->uses, err));
    plan->has_levels = plan->model->columns->pandas_levels.n_lists > 0 ||
                       qw_schema_has_levels(qw_model_schema(plan->model));
    *out = plan;
    plan = NULL;
done:
    qw_free(found.kinds);
    qw_free(found.limits);
    qw_plan_free(plan);
    return status;
}

qw_plan *qw_plan_retain(qw_plan *plan) {
    if (plan) plan->n_references++;
    return plan;
}

void qw_plan_free(qw_plan *plan) {
    if (!plan || --plan->n_references > 0) return;
    const qw_forest *forest = &plan->packed.forest;
    const qw_shap_paths *paths = &plan->packed.paths;
    const void *arrays[] = {forest->slots,
                            forest->trees,
                            forest->sets,
                            forest->terms,
                            forest->nodes,
                            forest->values,
                            forest->linear,
                            forest->vectors,
                            paths->paths,
                            paths->stops,
                            paths->points,
                            paths->expected,
                            paths->partners,
                            paths->pairs,
                            paths->over_binomials,
                            plan->packed.columns,
                            plan->packed.first_slots,
                            plan->packed.tree_modes};
    for (size_t i = 0; i < QW_COUNT_OF(arrays); i++) qw_free((void *)arrays[i]);
    qw_free(plan->uses);
    qw_model_free(plan->model);
    qw_free(plan);
}
