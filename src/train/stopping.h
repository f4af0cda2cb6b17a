/* The rule of early stopping. */
#ifndef QW_TRAIN_STOPPING_H
#define QW_TRAIN_STOPPING_H

#include "train/trainer.h"

/* All zeros at the start. */
typedef struct qw_stopping {
    int32_t n_sets;
    int32_t n_metrics;
    qw_watched_metric *metrics; /* set after set; the owner's to free */
    int32_t best_round;         /* set once the run is to end */
} qw_stopping;

bool qw_stops_early(const qw_params *params);
bool qw_stopping_watches(const qw_trainer *trainer, int32_t set);

/* Warns if early stopping is asked for and cannot happen. */
void qw_stopping_advise(const qw_trainer *trainer);

/* Takes in the trainer's present sets and metrics. */
qw_status qw_stopping_follow(qw_stopping *stopping, const qw_trainer *trainer, qw_error *err);

/* Takes the metrics of a watched set. */
void qw_stopping_take(qw_stopping *stopping, const qw_trainer *trainer, int32_t set,
                      const double *values);

/* Judges a round, which is counted from 1, by the metrics that were last taken. */
void qw_stopping_judge(qw_stopping *stopping, const qw_trainer *trainer, int32_t round,
                       bool is_last);

#endif
