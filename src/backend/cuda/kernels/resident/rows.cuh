/* A block's work on its own run of rows: gradients and scores. Validation rows follow the
 * training rows, and ride along as if they were out of the bag. */
#ifndef QW_KERNELS_RESIDENT_ROWS_CUH
#define QW_KERNELS_RESIDENT_ROWS_CUH

#include "backend/cuda/kernels/resident/team.cuh"

/* The hessian of a row that is out of the bag. Its gradient is 0, so summing it does no harm. */
#define NO_HESSIAN 0x80000000U

#define EACH_ROW(row)                                                          \
    QW_NO_UNROLL for (int32_t row = state()->first_row + (int32_t)threadIdx.x; \
                      row < state()->end_row; row += QW_RESIDENT_THREADS)

/* ---- Gradients ------------------------------------------------------------------------------ */

#define FORMULA_MAP(kind, formula) \
    case QW_OBJECTIVE_##kind:      \
        formula(loss, row);        \
        break;
#define FORMULA_BATCH(kind, formula)
#define FORMULA_NONE(kind, formula)

/* Of one class, for the objectives that can take a class by itself. */
QW_INLINE void find_gradient(qw_objective_kind objective, const qw_loss_args *loss, int32_t row) {
    switch (objective) {
#define QW_OBJECTIVE(kind, name, aliases, step, formula, ...) FORMULA_##step(kind, formula)
#include "math/objectives.def"
    default: break;
    }
}

QW_INLINE void offer_features(const qw_resident_args *args) {
    QW_FOR_EACH_IN_BLOCK(place, args->n_offered) {
        const int32_t feature =
            args->offered ? args->offered[state()->tree * args->n_offered + place] : place;
        features_of(args)[place] = args->features[feature];
    }
}

/* Puts the rows into the root, and counts the exponents of their gradients for the team. */
QW_INLINE void plant_rows(const qw_resident_args *args) {
    const qw_loss_args loss = args->losses[state()->own_class];
    qw_gradient *gradients = args->gradients + (int64_t)state()->own_class * args->n_rows;
    uint16_t *row_nodes = args->teams.row_nodes + team_rows(args);
    uint32_t *exponents = tallies_of(args);
    qw_bag_args bag = args->bag;
    if (args->bags) bag.earlier = args->bags[state()->round];
    QW_FOR_EACH_IN_BLOCK(counter, 2 * QW_EXPONENT_COUNTERS + 1) exponents[counter] = 0;
    qw_sync_block();
    EACH_ROW(row) {
        const bool is_trained = row < args->set_ends[0];
        const bool in_bag = is_trained && (!args->bags || qw_bag_has_row(&bag, row));
        row_nodes[row] = in_bag ? 0 : QW_OUT_OF_BAG_16;
        if (!is_trained) continue;
        find_gradient(args->objective, &loss, row);
        const qw_gradient found = gradients[row];
        const qw_gradient none = {0, qw_as_float(NO_HESSIAN)};
        const qw_gradient own = {found.g, found.h + 0.0F};
        gradients[row] = in_bag ? own : none;
        const int32_t g = qw_exponent_counter(own.g);
        const int32_t h = own.h < 0 ? QW_NOT_FINITE : qw_exponent_counter(own.h);
        if (!in_bag && QW_MAX(g, h) < QW_NOT_FINITE) continue;
        qw_atomic_add(&exponents[g], 1U);
        qw_atomic_add(&exponents[QW_EXPONENT_COUNTERS + h], 1U);
        qw_atomic_add(&exponents[2 * QW_EXPONENT_COUNTERS], 1U);
    }
    qw_sync_block();
    QW_FOR_EACH_IN_BLOCK(counter, 2 * QW_EXPONENT_COUNTERS + 1) {
        int32_t *total =
            counter < 2 * QW_EXPONENT_COUNTERS
                ? args->exponents + (state()->tree * 2 * QW_EXPONENT_COUNTERS + counter)
                : counts_of(args);
        if (exponents[counter]) qw_atomic_add(total, (int32_t)exponents[counter]);
    }
}

/* A warp for g and one for h. */
QW_INLINE void choose_scales(const qw_resident_args *args) {
    if (qw_warp() >= 2) return;
    const int32_t *found = args->exponents + (state()->tree * 2 + qw_warp()) * QW_EXPONENT_COUNTERS;
    int64_t *counts = (int64_t *)tallies_of(args) + qw_warp() * QW_EXPONENT_COUNTERS;
    int32_t least = QW_EXPONENT_COUNTERS;
    int32_t most = 0;
    QW_UNROLL
    for (int32_t first = 0; first < QW_EXPONENT_COUNTERS; first += QW_WARP) {
        const int32_t counter = first + qw_lane();
        const int32_t count = counter < QW_EXPONENT_COUNTERS ? found[counter] : 0;
        if (counter < QW_EXPONENT_COUNTERS) counts[counter] = count;
        if (count && counter) least = QW_MIN(least, counter), most = counter;
    }
    least = qw_warp_min(least);
    most = qw_warp_max(most);
    qw_sync_warp();
    if (qw_lane() > 0) return;
    if (most == QW_NOT_FINITE) state()->outcome = QW_RESIDENT_DECLINED;
    const qw_exponents range = {counts, least, QW_MIN(most + 1, QW_NOT_FINITE)};
    const qw_scale scale = qw_scale_choose(range, args->gradient_bits, args->set_ends[0]);
    *(qw_warp() ? &state()->scales.h : &state()->scales.g) = scale;
}

/* ---- Scores --------------------------------------------------------------------------------- */

/* Each childless node has its value in the place of its gain. */
QW_INLINE void score_rows(const qw_resident_args *args) {
    double *scores = args->scores + (int64_t)state()->own_class * args->n_rows;
    EACH_ROW(row) {
        const uint32_t node = args->teams.row_nodes[team_rows(args) + row] & ~QW_OUT_OF_BAG_16;
        const double score = scores[row] + qw_bits_double(nodes_of(args)[node].best.gain);
        scores[row] = score;
        QW_UNROLL
        for (int32_t set = 0; set < QW_RESIDENT_SETS; set++) {
            const int32_t first = set ? args->set_ends[QW_MAX(set - 1, 0)] : 0;
            const int64_t n_rows = args->set_ends[set] - first;
            if (args->set_scores[set] && row >= first && row < args->set_ends[set])
                args->set_scores[set][state()->tree * n_rows + (row - first)] = score;
        }
    }
}

#endif
