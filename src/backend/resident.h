/* Resident rounds: whole rounds of boosting that a device runs with no word from the host, while
 * the host takes in the trees of earlier ones. Only GPUs have them.
 *
 * They work on copies of the scores, so a run that the caller changes just drops them. */
#ifndef QW_BACKEND_RESIDENT_H
#define QW_BACKEND_RESIDENT_H

#include "backend/backend.h"
#include "math/bag.h"
#include "math/loss.h"
#include "math/resident.h"

typedef struct qw_resident qw_resident;

/* Rows whose scores follow the trees. In back-end memory, and read only at the start. */
typedef struct qw_resident_set {
    qw_bins bins;
    const double *scores;
    bool is_measured; /* the caller wants its scores after each round */
} qw_resident_set;

typedef struct qw_resident_setup {
    qw_resident_set sets[QW_RESIDENT_SETS]; /* the training rows first */
    int32_t n_sets;
    const qw_feature *features; /* the host's copy */
    const qw_loss_args *losses; /* host: for each class; its scores and output are not read */
    qw_objective_kind objective;
    int32_t n_classes;
    qw_split_rules rules; /* with no constraint, cost or random choice */
    qw_bag_args bag;      /* all zeros without bagging */
    double rate;
    double min_hessian;
    double max_pool_bytes; /* for histograms */
    int32_t max_leaves;
    int32_t max_depth;
    int32_t gradient_bits;
    int32_t n_offered;         /* features for each tree */
    int32_t n_counters;        /* for each round, which the caller fills */
    bool keeps_all_histograms; /* so that no tree lacks any, in up to three times the memory */
} qw_resident_setup;

/* What a batch of rounds draws, in host memory. */
typedef struct qw_resident_draws {
    int32_t n_rounds;
    const qw_bag_jumps *bags; /* for each round */
    const uint16_t *offered;  /* for each tree, ascending; not read if it has all the features */
} qw_resident_draws;

/* In back-end memory, for the batch just queued, round after round. */
typedef struct qw_resident_scores {
    const double *of_set[QW_RESIDENT_SETS];
    int64_t *counters; /* zeros */
} qw_resident_scores;

/* In host memory that is lent until the next call of receive(). */
typedef struct qw_resident_results {
    qw_resident_trees trees;
    const int64_t *counters;
} qw_resident_results;

enum {
    QW_RESIDENT_ROUNDS = 16, /* in a batch, at most */
    QW_RESIDENT_BATCHES = 2  /* that are sent and not yet received, at most */
};

typedef struct qw_resident_ops {
    /* `*out` is NULL, with QW_OK, for a job that the device cannot hold or would not gain by. */
    qw_status (*create)(qw_backend *backend, const qw_resident_setup *setup, qw_resident **out,
                        qw_error *err);
    void (*destroy)(qw_resident *resident);
    /* How many rounds the next batch may have, for it to take only milliseconds. */
    int32_t (*batch_rounds)(qw_resident *resident);
    qw_status (*queue)(qw_resident *resident, const qw_resident_draws *draws,
                       qw_resident_scores *out, qw_error *err);
    /* Queues the way back of that batch's trees and counters. */
    qw_status (*send)(qw_resident *resident, qw_error *err);
    /* Waits for the oldest batch. */
    qw_status (*receive)(qw_resident *resident, qw_resident_results *out, qw_error *err);
} qw_resident_ops;

#endif
