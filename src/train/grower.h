/* Grows trees from gradients: best-first, in waves, on whatever back end holds the rows. */
#ifndef QW_TRAIN_GROWER_H
#define QW_TRAIN_GROWER_H

#include "dataset/share.h"
#include "math/resident.h"
#include "params/params.h"

typedef struct qw_grower qw_grower;

typedef struct qw_tree_request {
    const qw_gradient *gradients; /* back-end memory; rows out of the bag are not read */
    qw_scales scales;             /* sums of sizes must stay under 2^62 */
    const uint8_t *offered;       /* host: for each feature, may the tree use it? NULL for all */
    int64_t number;               /* among all the model's trees; keys the random choices */
    double split_cost; /* if above 0, branches that gain less than this for each split are pruned */
} qw_tree_request;

/* A leaf or an inner node, before shrinkage. Counts are of in-bag rows on all ranks. */
typedef struct qw_grown_value {
    double output;
    double weight;
    int64_t count;
} qw_grown_value;

/* Node k is the k-th split. Its left child keeps the leaf's number and its right is leaf k + 1. */
typedef struct qw_grown_node {
    qw_rule rule;
    int32_t children[2]; /* left, right: a node, or ~leaf */
    double gain;         /* as the model stores it */
    qw_grown_value value;
} qw_grown_node;

/* Borrowed from the grower until it next grows or is freed. */
typedef struct qw_grown_tree {
    int32_t n_leaves;
    const qw_grown_node *nodes;
    const qw_grown_value *leaves;
    const uint32_t *sets; /* of the categorical rules */
    int32_t n_set_words;
    qw_row_leaves row_leaves; /* back-end memory */
} qw_grown_tree;

/* Checks the parameters that shape trees against the data, and reserves room to grow up to
 * `n_trees` at once. `gradient_bits` is the resolved value. The share is borrowed, and so are the
 * parameters until they are replaced. All ranks call this together, as they do what follows. */
qw_status qw_grower_create(const qw_share *share, const qw_params *params, int32_t gradient_bits,
                           int32_t n_trees, qw_grower **out, qw_error *err);
void qw_grower_free(qw_grower *grower);

/* Keeps what CEGB has been paid so far. On failure the old parameters stay in force. */
qw_status qw_grower_set_params(qw_grower *grower, const qw_params *params, qw_error *err);

/* How many trees one call can grow: at least 1, and the same on all ranks. */
int32_t qw_grower_capacity(const qw_grower *grower);

/* `in_bag` is a byte for each row in back-end memory, or NULL for all rows. */
qw_status qw_grower_grow(qw_grower *grower, const qw_tree_request *requests, int32_t n_trees,
                         const uint8_t *in_bag, qw_grown_tree *out, qw_error *err);

/* Whether trees depend on what earlier ones used, so that a continued run must replay those. */
bool qw_grower_has_memory(const qw_grower *grower);

/* Marks a tree's features as paid for, as growing it did. Reads its nodes and `row_leaves`. */
qw_status qw_grower_replay(qw_grower *grower, const qw_grown_tree *tree, const uint8_t *in_bag,
                           qw_error *err);

/* ---- For resident rounds (train/resident.h) ------------------------------------------------- */

/* Whether a node's best split depends on nothing but its histogram and the split rules. */
bool qw_grower_is_plain(const qw_grower *grower);
const qw_split_rules *qw_grower_split_rules(const qw_grower *grower);
/* Fewer leaves than num_leaves, if the rows cannot fill so many. */
void qw_grower_limits(const qw_grower *grower, int32_t *max_leaves, int32_t *max_depth);

/* Between trees. It takes their memory again when it next grows one. */
void qw_grower_free_histograms(qw_grower *grower);

/* What its histograms leave of histogram_pool_size; infinite if that is not set. */
double qw_grower_spare_pool_bytes(const qw_grower *grower);

/* Numbers the splits of tree `index`, which was grown by those rules. It has no `row_leaves`. */
qw_grown_tree qw_grower_adopt(qw_grower *grower, const qw_resident_trees *from, int64_t index);

#endif
