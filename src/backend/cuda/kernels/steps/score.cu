#include "backend/cuda/kernels/step.cuh"

#include "backend/cuda/kernels/systems.cuh"
#include "steps/score.h"

/* Adds a forest's trees to the scores of a block of rows.
 * Mapping: warp = block; thread = row, through every tree.
 * Traffic: a row's codes and scores once; the nodes stay in the caches.
 * Order:   a row adds its trees in order, as on the CPU. */
QW_INLINE void qw_add_forest_warp(const qw_forest_args *args, int64_t block) {
    const int64_t first = (args->first_block + block) * QW_FOREST_BLOCK;
    const int64_t end = QW_MIN(first + QW_FOREST_BLOCK, args->bins.n_rows);
    for (int64_t row = first + qw_lane(); row < end; row += QW_WARP) {
        for (int32_t number = 0; number < args->forest.n_trees; number++) {
            const qw_binned_tree tree = args->forest.trees[number];
            double *score = &args->scores[tree.class_number * args->bins.n_rows + row];
            const double before = *score;
            *score = before + qw_forest_output(args, qw_forest_leaf(args, tree.root, row), row);
        }
    }
}

QW_SCORE_STEPS(QW_STEP_KERNEL)
