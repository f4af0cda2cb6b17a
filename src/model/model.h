/* A model: trees, and what is needed to apply them and to train on.
 *
 *   parts.h    what a model is made of
 *   model.c    making, copying and freeing models
 *   tree.c     one tree, which never changes once it is shared
 *   edit.c     changes to a model's trees
 *   inspect.c  questions about a model
 *   record.c   the numbers that continued training needs
 *   baseline.c  the baseline hazard of a Cox model
 *   levels.c   category levels as JSON, and LightGBM's `pandas_categorical`
 *   match      what a table is matched to, and which columns LightGBM's levels belong to
 *   identifiers.c  leaving the levels of identifiers out of what is saved
 *   class_names.c  what a client calls the classes
 *   lock.c     the locks that models and predictors share
 *   format/    model files, the JSON dump and C source; formats.h maps it
 *
 * Handles count references. Any thread may read a model while another changes it: readers take a
 * copy, which shares the trees, and each change is seen whole or not at all. Trees are numbered
 * round after round. */
#ifndef QW_MODEL_MODEL_H
#define QW_MODEL_MODEL_H

#include "model/match.h"
#include "model/tree.h"

struct qw_params;
struct qw_schema;

#define QW_ALL_ROUNDS ((qw_rounds){0, 0})

/* Another handle, for qw_model_free(). */
qw_model *qw_model_retain(const qw_model *model);

/* Takes the objective, the monotone constraints and the parameters block from `params`. */
qw_status qw_model_set_params(qw_model *model, const struct qw_params *params, qw_error *err);

/* How its scores become predictions; math/link.h has the type. */
struct qw_link qw_model_link(const qw_model *model);

/* Names and levels, which never change. */
const struct qw_schema *qw_model_schema(const qw_model *model);

/* The label's column in the text file that it was trained on, otherwise 0. */
int32_t qw_model_label_index(const qw_model *model);

/* Whether the output is the mean of the rounds, as a random forest's is. */
bool qw_model_is_averaged(const qw_model *model);

/* What the sum of a class's trees is divided by to give its raw score: the rounds of a random
 * forest, otherwise 1. The caller holds the lock, or has the model to itself. */
double qw_model_divisor(const qw_model *model);

/* ---- Trees ---------------------------------------------------------------------------------- */

int32_t qw_model_n_trees(const qw_model *model);

/* A reference for qw_tree_free(), or NULL if there is no such tree. */
const qw_tree *qw_model_tree(const qw_model *model, int32_t index);

/* Grows with every change to the trees or the objective, so a trainer can tell that the user has
 * edited them. */
uint64_t qw_model_version(const qw_model *model);

typedef struct qw_tree_swap {
    int32_t index;
    const qw_tree *tree;
} qw_tree_swap;

/* Done in this order. The counts of trees removed and added are whole rounds. */
typedef struct qw_model_change {
    int32_t n_removed; /* from the end */
    const qw_tree_swap *swaps;
    int32_t n_swaps;
    const qw_tree *const *added;
    int32_t n_added;
} qw_model_change;

/* The model takes references of its own. It can fail only if it adds trees, and then does nothing.
 */
qw_status qw_model_apply(qw_model *model, const qw_model_change *change, qw_error *err);

/* ---- The record: named numbers that continued training needs, saved with the model ---------- */

/* What an entry describes, and so when it survives the saving of only some rounds. Shuffling, and
 * merging into a model that has trees, empty the record. */
typedef enum qw_record_scope {
    QW_RECORD_START,  /* how training began: kept while the first round is */
    QW_RECORD_ROUNDS, /* equally many numbers for each round: cut as the rounds are */
    QW_RECORD_END,    /* the state after the last round: kept only while all rounds are */
    QW_RECORD_FIT,    /* what its rounds predict: kept while they all are, unchanged */
} qw_record_scope;

/* Sets an entry, or removes it if `count` is 0, as of the rounds that the model has now. Removing
 * rounds later cuts or drops it as saving would; adding rounds drops it if its scope is the end. */
qw_status qw_model_set_record(qw_model *model, const char *name, qw_record_scope scope,
                              const double *values, int64_t count, qw_error *err);

/* A copy that is the caller's, or NULL and 0. It may come from a file, so check what it holds. */
qw_status qw_model_record(const qw_model *model, const char *name, double **values, int64_t *count,
                          qw_error *err);

/* ---- The baseline hazard of a Cox model ----------------------------------------------------- */

/* `values` are as qw_risk_sets_baseline() gives them, for the first `n_rounds`. */
qw_status qw_model_set_baseline(qw_model *model, int32_t n_rounds, const double *values,
                                int64_t n_times, qw_error *err);

/* Gives ln of its cumulative hazard at each time. Fails as qw_model_baseline() does. */
qw_status qw_model_log_hazards(const qw_model *model, qw_rounds rounds, const double *times,
                               int32_t count, double *out, qw_error *err);

#endif
