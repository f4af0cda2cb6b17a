/* Sizing resident rounds for a card. */
#ifndef QW_BACKEND_CUDA_RESIDENT_PLAN_H
#define QW_BACKEND_CUDA_RESIDENT_PLAN_H

#include "backend/cuda/backend.h"
#include "backend/cuda/resident_args.h"
#include "backend/resident.h"

/* By the estimate below. A launch is at least a round, and displays have watchdogs. */
#define QW_LONGEST_ROUND_S 5e-3

typedef struct qw_resident_plan {
    qw_resident_args args;     /* with all but its pointers set */
    qw_word_feature *features; /* host memory, as is the next */
    int32_t *first_features;
    int32_t n_words;
    size_t shared_bytes;
    double search_s;
} qw_resident_plan;

/* Whether the job is small enough to gain by it, and for the kernel's 16-bit numbers. */
bool qw_resident_suits(const qw_resident_setup *setup, const qw_cuda_limits *limits);

/* `shared_bytes` is 0 if the card has too little. The plan must be freed even after a failure. */
qw_status qw_resident_plan_make(const qw_resident_setup *setup, const qw_cuda_limits *limits,
                                qw_resident_plan *out, qw_error *err);
void qw_resident_plan_free(qw_resident_plan *plan);

/* About how long a round takes on an H100, with teams of so many blocks. */
double qw_resident_round_s(const qw_resident_plan *plan, int32_t n_team_blocks);

#endif
