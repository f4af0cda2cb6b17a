/* Interventional SHAP values on the CPU. A block of rows traverses each tree together, and a leaf
 * works out its credits once for all the rows that have one mask. */
#include "backend/cpu/backend.h"
#include "backend/cpu/predict.h"
#include "backend/masks.h"

enum { VECTOR = 4 };

typedef struct party {
    const qw_packed_model *model;
    const qw_patterns *patterns;
    qw_row_masks masks;
    int64_t n_positions;   /* padded to whole vectors */
    double *credits;       /* for each row, by position */
    double *group_credits; /* likewise, of one leaf */
    double *values;        /* input after input */
} party;

static int64_t padded_positions(int64_t n_columns) {
    return qw_divide_up(n_columns, VECTOR) * VECTOR;
}

int64_t qw_cpu_interventional_room(const qw_packed_model *model) {
    return 2 * padded_positions(model->paths.most_columns) + model->n_inputs +
           qw_row_masks_room(model);
}

QW_SPECIALISED void add_to_rows(const party *all, int64_t width) {
    for (int64_t row = 0; row < all->masks.n_rows; row++) {
        const double *restrict from = all->group_credits + all->masks.group_of_row[row] * width;
        double *restrict to = all->credits + row * all->n_positions;
        for (int64_t first = 0; first < width; first += VECTOR) {
            double sums[VECTOR];
            QW_EACH_LANE
            for (int32_t i = 0; i < VECTOR; i++) sums[i] = to[first + i] + from[first + i];
            memcpy(to + first, sums, sizeof sums);
        }
    }
}

QW_SPECIALISED void credit_leaf(party *all, int64_t index) {
    const qw_shap_paths paths = all->model->paths;
    const qw_stop *stop = &paths.stops[index];
    const int64_t width = padded_positions(stop->n_columns);
    qw_row_masks_group(&all->masks, stop);
    memset(all->group_credits, 0, (size_t)(all->masks.n_groups * width) * sizeof(double));
    for (int32_t i = 0; i < all->masks.n_groups; i++) {
        const qw_leaf_row row = {qw_row_mask(&all->masks, stop->level, all->masks.first_rows[i]),
                                 all->group_credits + i * width, 1};
        if (paths.n_mask_words == 1)
            qw_credit_leaf(&paths, all->patterns, index, &row, 1);
        else
            qw_credit_leaf(&paths, all->patterns, index, &row, paths.n_mask_words);
    }
    add_to_rows(all, width);
}

QW_SPECIALISED void follow_path(party *all, qw_shap_path path) {
    const int64_t n_rows = all->masks.n_rows;
    for (int64_t index = path.first_stop; index < path.first_stop + path.n_stops; index++) {
        const qw_stop *stop = &all->model->paths.stops[index];
        if (stop->kind != QW_STOP_LEAVE) qw_row_masks_follow(&all->masks, stop);
        if (stop->kind == QW_STOP_LEAF) credit_leaf(all, index);
        if (!qw_stop_ends_column(stop)) continue;
        double *values = all->values + stop->input * n_rows;
        double *credit = all->credits + stop->position;
        for (int64_t row = 0; row < n_rows; row++, credit += all->n_positions) {
            values[row] += *credit;
            *credit = 0;
        }
    }
}

static void follow_plain(party *all, qw_shap_path path) {
    follow_path(all, path);
}

QW_AVX2 static void follow_avx2(party *all, qw_shap_path path) {
    follow_path(all, path);
}

void qw_cpu_intervene(const qw_key_block *block, double *room) {
    const qw_packed_model *model = block->model;
    const qw_patterns *patterns = block->batch->patterns;
    const int32_t n_classes = model->forest.n_classes;
    const int64_t n_rows = block->n_rows;
    const bool has_avx2 = qw_cpu_has_avx2();
    party all = {model, patterns, .n_positions = padded_positions(model->paths.most_columns)};
    all.credits = room;
    all.group_credits = all.credits + n_rows * all.n_positions;
    all.values = all.group_credits + n_rows * all.n_positions;
    all.masks = qw_row_masks_begin(model, block->keys, block->n_rows,
                                   all.values + n_rows * model->n_inputs);
    memset(all.credits, 0, (size_t)(n_rows * all.n_positions) * sizeof(double));
    for (int32_t k = 0; k < n_classes; k++) {
        memset(all.values, 0, (size_t)(n_rows * model->n_inputs) * sizeof(double));
        for (int64_t tree = qw_first_tree_of(patterns, k, n_classes); tree < patterns->end_tree;
             tree += n_classes)
            (has_avx2 ? follow_avx2 : follow_plain)(&all, model->paths.paths[tree]);
        for (int32_t row = 0; row < n_rows; row++)
            qw_cpu_write_contributions(block, row, k, all.values + row, n_rows);
    }
}
