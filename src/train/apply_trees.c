#include "train/apply_trees.h"

#include "backend/steps.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/packed.h"
#include "binning/encoding.h"
#include "steps/shared.h"
#include "train/convert.h"
#include "train/linear.h"

enum {
    PASS_LEAVES = 1 << 14,  /* of the trees of one pass, whose nodes should stay in a cache */
    LAUNCH_WALKS = 1 << 24, /* rows times trees, between two reports of progress */
    PART_ALIGNMENT = 16,
};

typedef struct forest_size {
    int64_t n_trees;
    int64_t n_nodes;
    int64_t n_words;
    int64_t n_leaves;
    int64_t n_terms;
    bool is_linear;
} forest_size;

/* Trees on their way to the back end, in one block of memory. */
typedef struct packing {
    const qw_share *share;
    bool has_splits; /* or only leaves */
    qw_binned_forest forest;
    forest_size filled;
} packing;

static void grow_size(forest_size *size, const packing *pack, const qw_tree *tree) {
    size->n_trees++;
    size->n_leaves += tree->n_leaves;
    size->n_terms += tree->n_terms;
    size->is_linear |= tree->is_linear;
    if (!pack->has_splits) return;
    size->n_nodes += tree->n_leaves - 1;
    size->n_words += qw_tree_set_words(tree, pack->share->binning);
}

/* Lays the arrays out in `block`, which may be NULL, and returns their size. */
static size_t lay_out(const forest_size *size, char *block, qw_binned_forest *out) {
    qw_packed packed = {.block = block, .alignment = PART_ALIGNMENT};
    *out = (qw_binned_forest){.n_trees = (int32_t)size->n_trees};
    QW_PACK(&packed, out->trees, size->n_trees);
    QW_PACK(&packed, out->nodes, size->n_nodes);
    QW_PACK(&packed, out->rules, size->n_nodes);
    QW_PACK(&packed, out->sets, size->n_words);
    QW_PACK(&packed, out->values, size->n_leaves);
    if (size->is_linear) QW_PACK(&packed, out->linear, size->n_leaves);
    QW_PACK(&packed, out->terms, size->n_terms);
    return packed.size_bytes;
}

static int32_t place_child(const forest_size *filled, int32_t child) {
    return (int32_t)(child < 0 ? child - filled->n_leaves : child + filled->n_nodes);
}

static qw_binned_node node_for(const qw_share *share, const qw_rule *rule) {
    const qw_feature *feature = &share->features[rule->feature];
    const int32_t slab = feature->column / QW_SLAB_COLUMNS;
    if (feature->storage != QW_STORAGE_PLAIN || feature->is_categorical || slab > UINT16_MAX)
        return (qw_binned_node){.width = 0};
    const int32_t missing = qw_missing_bin(feature);
    const bool is_exception = (missing <= rule->threshold) != rule->default_left;
    return (qw_binned_node){.slab = (uint16_t)slab,
                            .column = (uint8_t)(feature->column % QW_SLAB_COLUMNS),
                            .width = (uint8_t)qw_slab_width(share->bins.n_columns, slab),
                            .threshold = (int16_t)rule->threshold,
                            .exception = (int16_t)(is_exception ? missing : -1)};
}

static qw_status pack_splits(packing *pack, const qw_tree *tree, qw_error *err) {
    const int32_t first = (int32_t)pack->filled.n_nodes;
    if (!qw_tree_to_rules(tree, pack->share->binning, pack->forest.rules + first, pack->forest.sets,
                          (int32_t)pack->filled.n_words))
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "The Dataset's bins cannot follow the splits of the model's earlier trees. "
                       "Start a new run from the model, with its raw predictions for these rows");
    for (int32_t i = 0; i < tree->n_leaves - 1; i++) {
        qw_binned_node *node = &pack->forest.nodes[first + i];
        *node = node_for(pack->share, &pack->forest.rules[first + i]);
        const int swap = qw_rule_is_swapped(pack->share->binning, &pack->forest.rules[first + i]);
        for (int side = 0; side < 2; side++)
            node->children[side ^ swap] = place_child(&pack->filled, tree->nodes[i].children[side]);
    }
    return QW_OK;
}

static qw_status pack_terms(packing *pack, const qw_tree *tree, double sign, qw_error *err) {
    for (int32_t i = 0; i < tree->n_terms; i++) {
        qw_linear_term *term = &pack->forest.terms[pack->filled.n_terms + i];
        term->coefficient = sign * tree->terms[i].coefficient;
        QW_CHECK(qw_linear_feature(pack->share, tree->terms[i].column, &term->feature, err));
    }
    return QW_OK;
}

static qw_status pack_tree(packing *pack, const qw_addend *addend, qw_error *err) {
    const qw_tree *tree = addend->tree;
    const double sign = addend->is_negative ? -1 : 1;
    QW_CHECK(pack_terms(pack, tree, sign, err));
    if (pack->has_splits) QW_CHECK(pack_splits(pack, tree, err));
    pack->forest.trees[pack->filled.n_trees] = (qw_binned_tree){
        place_child(&pack->filled, tree->n_leaves > 1 ? 0 : ~0), addend->class_number};
    for (int32_t i = 0; i < tree->n_leaves; i++) {
        const qw_tree_leaf *leaf = &tree->leaves[i];
        pack->forest.values[pack->filled.n_leaves + i] = sign * leaf->value;
        if (!pack->forest.linear) continue;
        pack->forest.linear[pack->filled.n_leaves + i] = (qw_binned_linear_leaf){
            sign * (tree->is_linear ? leaf->constant : leaf->value),
            (int32_t)pack->filled.n_terms + leaf->first_term, leaf->n_terms};
    }
    grow_size(&pack->filled, pack, tree);
    return QW_OK;
}

/* Uploads as many of the trees as one pass takes. The caller frees `args->forest.trees`. */
static qw_status upload(packing pack, const qw_addend *addends, int64_t count, qw_forest_args *args,
                        qw_error *err) {
    forest_size size = {0};
    while (size.n_trees < count && size.n_leaves < PASS_LEAVES)
        grow_size(&size, &pack, addends[size.n_trees].tree);
    const size_t size_bytes = lay_out(&size, NULL, &pack.forest);
    qw_status status = QW_OK;
    char *host = NULL;
    char *block = NULL;
    QW_CHECK(QW_CALLOC(&host, size_bytes, err));
    lay_out(&size, host, &pack.forest);
    for (int64_t i = 0; i < size.n_trees; i++) QW_TRY(pack_tree(&pack, &addends[i], err));
    QW_TRY(QW_DEVICE_DUPLICATE(pack.share->backend, &block, host, size_bytes, err));
    *args = (qw_forest_args){.bins = pack.share->bins, .raw_values = pack.share->raw_values};
    lay_out(&size, block, &args->forest);
done:
    qw_free(host);
    return status;
}

static qw_status walk_rows(const qw_share *share, qw_forest_args *args, qw_error *err) {
    const int64_t step = LAUNCH_WALKS / QW_FOREST_BLOCK / args->forest.n_trees;
    const int64_t n_blocks = qw_divide_up(share->n_rows, QW_FOREST_BLOCK);
    for (args->first_block = 0; args->first_block < n_blocks; args->first_block += step) {
        const int64_t count = QW_MIN(step, n_blocks - args->first_block);
        QW_CHECK(qw_steps_run(share->backend, QW_STEP(qw_add_forest, args, count), err));
        QW_CHECK(qw_progress("training", 0, 0, err));
    }
    return QW_OK;
}

static qw_status apply_in_passes(const qw_share *share, const qw_addend *addends, int64_t count,
                                 double *scores, qw_error *err) {
    const packing pack = {.share = share, .has_splits = true};
    for (int64_t first = 0; first < count;) {
        qw_forest_args args;
        QW_CHECK(upload(pack, addends + first, count - first, &args, err));
        args.scores = scores;
        const qw_status status = walk_rows(share, &args, err);
        QW_DEVICE_FREE(share->backend, args.forest.trees);
        QW_CHECK(status);
        first += args.forest.n_trees;
    }
    return QW_OK;
}

/* How many of the first addends are one tree's, for the classes 0, 1 and so on. At least 1. */
static int32_t count_sharing(const qw_addend *addends, int64_t count) {
    int32_t n_sharing = 0;
    for (; n_sharing < count && addends->tree->n_leaves > 1; n_sharing++) {
        const qw_addend *next = &addends[n_sharing];
        if (next->class_number != n_sharing || next->tree->is_linear ||
            (n_sharing && !qw_tree_has_same_splits(next->tree, addends->tree)))
            break;
    }
    return QW_MAX(n_sharing, 1);
}

static qw_status add_shared(const qw_share *share, const qw_addend *addends,
                            qw_shared_leaf_args *args, qw_error *err) {
    qw_status status = QW_OK;
    const int64_t n_leaves = args->n_leaves = addends->tree->n_leaves;
    double *values = NULL;
    QW_CHECK(QW_MALLOC(&values, args->n_outputs * n_leaves, err));
    for (int64_t k = 0; k < args->n_outputs; k++)
        for (int64_t i = 0; i < n_leaves; i++)
            values[k * n_leaves + i] =
                (addends[k].is_negative ? -1 : 1) * addends[k].tree->leaves[i].value;
    QW_TRY(QW_DEVICE_DUPLICATE(share->backend, &args->values, values, args->n_outputs * n_leaves,
                               err));
    QW_TRY(qw_steps_run(
        share->backend,
        (qw_step_call){&qw_add_shared_leaves_step, args, share->n_rows, args->n_outputs}, err));
done:
    QW_DEVICE_FREE(share->backend, args->values);
    qw_free(values);
    return status;
}

static qw_status walk_shared(const qw_share *share, const qw_addend *addends, int32_t count,
                             double *scores, qw_error *err) {
    qw_shared_leaf_args args = {.n_outputs = count};
    QW_CHECK(upload((packing){.share = share, .has_splits = true}, addends, 1, &args.walk, err));
    args.walk.scores = scores;
    const qw_status status = add_shared(share, addends, &args, err);
    QW_DEVICE_FREE(share->backend, args.walk.forest.trees);
    return status == QW_OK ? qw_progress("training", 0, 0, err) : status;
}

static qw_status apply_in_order(const qw_share *share, const qw_addend *addends, int64_t count,
                                double *scores, qw_error *err) {
    int64_t n_added = 0;
    for (int64_t next = 0; next < count;) {
        const int32_t n_sharing = count_sharing(addends + next, count - next);
        if (n_sharing > 1) {
            QW_CHECK(apply_in_passes(share, addends + n_added, next - n_added, scores, err));
            QW_CHECK(walk_shared(share, addends + next, n_sharing, scores, err));
            n_added = next + n_sharing;
        }
        next += n_sharing;
    }
    return apply_in_passes(share, addends + n_added, count - n_added, scores, err);
}

/* Trees that were not grown with the share's encoding go by the Dataset's own bins. */
qw_status qw_apply_trees(const qw_share *share, const qw_addend *addends, int64_t count,
                         double *scores, qw_error *err) {
    int64_t first = 0;
    const qw_share *rows = share;
    for (int64_t i = 0; share->plain && i < count; i++) {
        bool fits = false;
        QW_CHECK(qw_trees_fit_bins(&addends[i].tree, 1, share->binning, &fits, err));
        if (fits == (rows == share)) continue;
        QW_CHECK(apply_in_order(rows, addends + first, i - first, scores, err));
        rows = fits ? share : share->plain;
        first = i;
    }
    return apply_in_order(rows, addends + first, count - first, scores, err);
}

qw_status qw_apply_shared_leaves(const qw_share *share, qw_tree *const *trees, int32_t count,
                                 qw_row_leaves row_leaves, double *scores, qw_error *err) {
    for (int64_t k = 0; k < count && trees[0]->is_linear; k++)
        QW_CHECK(qw_apply_leaves(share, trees[k], row_leaves, scores + k * share->n_rows, err));
    if (trees[0]->is_linear) return QW_OK;
    qw_addend *addends = NULL;
    QW_CHECK(QW_MALLOC(&addends, count, err));
    for (int32_t k = 0; k < count; k++) addends[k] = (qw_addend){trees[k], k, false};
    qw_shared_leaf_args args = {.walk = {.bins = share->bins, .row_leaves = row_leaves},
                                .n_outputs = count};
    args.walk.scores = scores;
    const qw_status status = add_shared(share, addends, &args, err);
    qw_free(addends);
    return status;
}

qw_status qw_apply_leaves(const qw_share *share, const qw_tree *tree, qw_row_leaves row_leaves,
                          double *scores, qw_error *err) {
    qw_forest_args args;
    QW_CHECK(upload((packing){.share = share}, &(qw_addend){.tree = tree}, 1, &args, err));
    args.row_leaves = row_leaves;
    args.scores = scores;
    const qw_status status =
        qw_steps_run(share->backend, QW_STEP(qw_add_leaves, &args, share->n_rows), err);
    QW_DEVICE_FREE(share->backend, args.forest.trees);
    return status;
}

qw_status qw_locate_leaves(const qw_share *share, const qw_tree *tree, const uint8_t *in_bag,
                           qw_row_groups groups, qw_error *err) {
    const packing pack = {.share = share, .has_splits = true};
    qw_locate_args args = {.in_bag = in_bag};
    QW_CHECK(upload(pack, &(qw_addend){.tree = tree}, 1, &args.walk, err));
    args.walk.row_leaves.groups = groups;
    const qw_status status =
        qw_steps_run(share->backend, QW_STEP(qw_locate_row, &args, share->n_rows), err);
    QW_DEVICE_FREE(share->backend, args.walk.forest.trees);
    return status;
}

qw_status qw_row_leaves_create(const qw_share *share, int32_t n_leaves, qw_row_leaves *out,
                               qw_error *err) {
    *out = (qw_row_leaves){.groups.is_wide = true};
    QW_CHECK(qw_backend_alloc(share->backend, &out->groups.numbers, (size_t)share->n_rows,
                              sizeof(uint32_t), err));
    int32_t *leaves = NULL;
    QW_CHECK(QW_MALLOC(&leaves, n_leaves, err));
    for (int32_t i = 0; i < n_leaves; i++) leaves[i] = i;
    const qw_status status =
        QW_DEVICE_DUPLICATE(share->backend, &out->leaf_of_group, leaves, n_leaves, err);
    qw_free(leaves);
    return status;
}

void qw_row_leaves_free(const qw_share *share, qw_row_leaves *row_leaves) {
    QW_DEVICE_FREE(share->backend, row_leaves->groups.numbers);
    QW_DEVICE_FREE(share->backend, row_leaves->leaf_of_group);
}

qw_status qw_scores_shift(const qw_share *share, double *scores, double offset, qw_error *err) {
    qw_rescale_args args = {.scores = scores, .offset = offset};
    args.out = scores;
    return qw_steps_run(share->backend, QW_STEP(qw_shift_score, &args, share->n_rows), err);
}
