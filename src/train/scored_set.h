/* A set of rows whose scores follow the model: the training data, or a validation set.
 *
 * All that the parts hold can be rebuilt from the model and the rest, and is built when first
 * needed. That is the one way back from a failure, a rollback, an edit of the model or a change of
 * device.
 */
#ifndef QW_TRAIN_SCORED_SET_H
#define QW_TRAIN_SCORED_SET_H

#include "backend/choose.h"
#include "cluster/team.h"
#include "dataset/field_values.h"
#include "dataset/share.h"
#include "metric/metric.h"
#include "train/tree_list.h"

/* Scores as of an earlier tree. Once a run has edited or rolled back, it keeps these a little
 * behind the place of the change, so that the next change replays a few trees and not all of them.
 */
typedef struct qw_score_checkpoint {
    double *scores; /* NULL if there is none */
    qw_tree_list trees;
    int32_t lag; /* in trees; it doubles whenever a change falls before the checkpoint */
} qw_score_checkpoint;

/* What one member of the team holds of a set. */
typedef struct qw_scored_set_part {
    qw_backend *backend;
    qw_share *share;
    qw_metrics *metrics;
    double *scores;  /* class after class; for a random forest, sums */
    qw_row_run rows; /* of the Dataset, that `scores` is for */
    bool has_scores; /* they are the set's start, changed from its trees to those of `held` */
    qw_tree_list held;
    qw_tree_list due;    /* if they had not caught up when the model was changed: its trees then */
    bool has_subtracted; /* so they are prediction's sums only up to rounding */
    qw_score_checkpoint checkpoint;
} qw_scored_set_part;

typedef struct qw_scored_set {
    qw_dataset *dataset;
    uint64_t version; /* the Dataset's, when it was last looked at */
    int32_t n_classes;
    qw_field_values *init_scores; /* the Dataset's at that time, or NULL */
    qw_field_values *start;       /* the caller's scores for `start_trees`, or NULL for none */
    qw_field_values *start_init;  /* the initial scores that those include, or NULL */
    bool init_has_trees;          /* the initial scores hold those trees' predictions already */
    qw_tree_list start_trees;
    int32_t
        n_averaged; /* the rounds of a random forest, if `start` is their mean and not their sum */
    int32_t n_evaluated_trees; /* that the model had when the caller last asked for metrics */
    qw_binning *encoded;       /* the run's binning, if that is not the Dataset's */
    bool is_training;          /* for that: its rows get the values of the other folds */
    qw_field_values *queries;  /* that those folds were drawn from */
    qw_scored_set_part parts[QW_MAX_GPUS];
} qw_scored_set;

/* `scores` are the caller's for `trees`, row after row, or NULL for any that the Dataset keeps. */
qw_status qw_scored_set_create(qw_dataset *dataset, int32_t n_classes, const qw_array *scores,
                               const qw_tree_list *trees, qw_scored_set **out, qw_error *err);
void qw_scored_set_free(qw_scored_set *set);

/* These are for the calling thread, between jobs. */
void qw_scored_set_release(qw_scored_set *set);
void qw_scored_set_drop_metrics(qw_scored_set *set);
bool qw_scored_set_has_changed(const qw_scored_set *set);

/* Has the set's rows encoded from now on. It comes before any scores. */
qw_status qw_scored_set_encode(qw_scored_set *set, qw_binning *binning, bool is_training,
                               qw_error *err);

/* Takes in the Dataset's new fields. Whatever borrows the set's shares must be gone. */
qw_status qw_scored_set_refresh(qw_scored_set *set, qw_error *err);

/* Notes that every part's scores have been brought up to `trees`. */
void qw_scored_set_hold(qw_scored_set *set, const qw_tree_list *trees);

/* Notes the model's trees before any is replaced or removed. A GPU's scores lag where the CPU's do
 * not, and must be rounded alike. */
qw_status qw_scored_set_expect_change(qw_scored_set *set, const qw_tree_list *trees, qw_error *err);

/* These are for jobs. Gives the member its share; all ranks call it together. */
qw_status qw_scored_set_open(qw_scored_set *set, const qw_member *member, int32_t n_members,
                             qw_error *err);

/* Room for the part's scores, which hold only the initial scores. */
qw_status qw_scored_set_clear_scores(qw_scored_set *set, int32_t member, qw_error *err);

/* Brings a part's scores up to `trees`. They are then the sums that prediction gives, to the bit,
 * unless a tree was subtracted to spare a replay of all that follow it. That is done for an edit
 * far from the model's end, and for any change after it or with `may_subtract`. */
qw_status qw_scored_set_follow(qw_scored_set *set, int32_t member, const qw_tree_list *trees,
                               bool may_subtract, qw_error *err);

#endif
