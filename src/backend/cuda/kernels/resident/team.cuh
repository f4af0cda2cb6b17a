/* A block's view of its team, and of its own shared memory. */
#ifndef QW_KERNELS_RESIDENT_TEAM_CUH
#define QW_KERNELS_RESIDENT_TEAM_CUH

#include "backend/cuda/kernels/device.cuh"

#include "backend/cuda/resident_args.h"

enum { N_WARPS = QW_RESIDENT_THREADS / QW_WARP };

/* ---- Shared memory -------------------------------------------------------------------------- */

QW_INLINE char *shared_at(int32_t offset_bytes) {
    QW_SHARED_DYNAMIC(char, bytes);
    return bytes + offset_bytes;
}

QW_INLINE qw_resident_state *state(void) {
    return (qw_resident_state *)shared_at(0);
}

QW_INLINE qw_resident_node *nodes_of(const qw_resident_args *args) {
    return (qw_resident_node *)shared_at(args->places.nodes);
}

QW_INLINE qw_resident_task *tasks_of(const qw_resident_args *args) {
    return (qw_resident_task *)shared_at(args->places.tasks);
}

/* The tree's, by their places. */
QW_INLINE qw_word_feature *features_of(const qw_resident_args *args) {
    return (qw_word_feature *)shared_at(args->places.features);
}

QW_INLINE uint32_t *scratch_of(const qw_resident_args *args) {
    return (uint32_t *)shared_at(args->places.scratch);
}

QW_INLINE uint32_t *tallies_of(const qw_resident_args *args) {
    return (uint32_t *)shared_at(args->places.tallies);
}

QW_INLINE void sync_team(const qw_resident_args *args) {
    uint32_t n_arrivals = 0;
    if (threadIdx.x == 0) n_arrivals = state()->n_arrivals += (uint32_t)args->n_team_blocks;
    qw_sync_blocks(args->barriers + (1 + state()->team) * QW_BARRIER_WORDS, n_arrivals);
}

/* ---- Global memory -------------------------------------------------------------------------- */

/* Where the team's part starts in an array with an entry for each row. */
QW_INLINE int64_t team_rows(const qw_resident_args *args) {
    return (int64_t)state()->team * args->n_rows;
}

QW_INLINE int32_t offer_index(const qw_resident_args *args, int32_t node, int32_t place) {
    return (state()->team * args->max_nodes + node) * args->n_offered + place;
}

QW_INLINE uint32_t *set_of(const qw_resident_args *args, int32_t offer) {
    return args->teams.sets + (int64_t)offer * args->out.n_set_words;
}

QW_INLINE qw_resident_lead *lead_of(const qw_resident_args *args, int32_t node) {
    return args->leads + (state()->tree * args->max_nodes + node);
}

QW_INLINE int32_t *counts_of(const qw_resident_args *args) {
    return args->out.counts + (int64_t)state()->tree * args->out.max_pairs;
}

/* Where a feature's column starts among the words. */
QW_INLINE uint32_t first_word_of(const qw_resident_args *args, qw_word_feature feature) {
    return (uint32_t)feature.word * (uint32_t)args->n_rows;
}

QW_INLINE uint32_t bytes_of(qw_word_feature feature) {
    return 0x4400U | feature.bytes;
}

/* The child of a task whose rows are listed. */
QW_INLINE int32_t listed_child(const qw_resident_args *args, int32_t task) {
    return state()->first_child + 2 * task + !tasks_of(args)[task].way.lists_left;
}

QW_INLINE int32_t sibling_of(int32_t node) {
    return ((node - 1) ^ 1) + 1;
}

#endif
