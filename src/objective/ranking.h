/* The two ranking objectives. The calls are those of objective.h. */
#ifndef QW_OBJECTIVE_RANKING_H
#define QW_OBJECTIVE_RANKING_H

#include "objective/objective.h"

typedef struct qw_ranking qw_ranking;

qw_status qw_ranking_create(const qw_share *share, const qw_params *params, qw_ranking **out,
                            qw_error *err);
void qw_ranking_free(qw_ranking *ranking);
qw_status qw_ranking_gradients(qw_ranking *ranking, const double *scores, int64_t round,
                               qw_gradient *out, qw_error *err);

/* The positions' offsets in back-end memory, or NULL if there are none. */
float *qw_ranking_offsets(const qw_ranking *ranking);
qw_status qw_ranking_set_offsets(qw_ranking *ranking, const float *offsets, qw_error *err);

#endif
