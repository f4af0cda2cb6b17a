/* SHAP values on the CPU. A block of rows traverses each tree together, so that a stop's factors
 * are worked out once; a row's four quadrature points make one vector. */
#include "backend/cpu/backend.h"
#include "backend/cpu/predict.h"

typedef struct party {
    int32_t n_rows;
    qw_shap_row rows[QW_MAX_EXPLAINED_ROWS];
    double sums[QW_MAX_EXPLAINED_ROWS][QW_SHAP_POINTS];
} party;

int64_t qw_cpu_explain_room(const qw_packed_model *model) {
    const int64_t n_levels = model->paths.n_levels;
    return n_levels * QW_SHAP_FRAME + model->n_inputs + qw_divide_up(n_levels, sizeof(double));
}

QW_SPECIALISED void visit_all(const qw_stop *stop, const qw_factors *factors, const uint32_t *sets,
                              party *all, int32_t kind) {
    const int32_t n_rows = all->n_rows;
    for (int32_t i = 0; i < n_rows; i++) {
        qw_shap_row row = all->rows[i];
        row.keys.stride = 1;
        row.stride = 1;
        qw_shap_visit(stop, factors, sets, &row, all->sums[i], kind);
    }
}

QW_SPECIALISED void follow_path(const qw_packed_model *model, qw_shap_path path, party *all) {
    for (int32_t done = 0; done < path.n_points; done += QW_SHAP_POINTS) {
        const qw_point *points = model->paths.points + path.first_point + done;
        memset(all->sums, 0, (size_t)all->n_rows * sizeof all->sums[0]);
        for (int32_t i = 0; i < path.n_stops; i++) {
            const qw_stop stop = model->paths.stops[path.first_stop + i];
            qw_factors factors;
            for (int32_t q = 0; q < QW_SHAP_POINTS; q++)
                qw_shap_factors(&stop, points[q], q, &factors);
            if (stop.kind == QW_STOP_ENTER)
                visit_all(&stop, &factors, model->forest.sets, all, QW_STOP_ENTER);
            else if (stop.kind == QW_STOP_LEAF)
                visit_all(&stop, &factors, model->forest.sets, all, QW_STOP_LEAF);
            else
                visit_all(&stop, &factors, model->forest.sets, all, QW_STOP_LEAVE);
        }
    }
}

static void follow_plain(const qw_packed_model *model, qw_shap_path path, party *all) {
    follow_path(model, path, all);
}

QW_AVX2 static void follow_avx2(const qw_packed_model *model, qw_shap_path path, party *all) {
    follow_path(model, path, all);
}

static void write_class(const qw_key_block *block, int32_t row, int32_t k, const double *values) {
    const qw_packed_model *model = block->model;
    const int64_t width = block->batch->width / model->forest.n_classes;
    double *out = qw_block_out(block, row) + k * width;
    memset(out, 0, (size_t)width * sizeof *out);
    for (int32_t i = 0; i < model->n_inputs; i++)
        out[block->batch->is_compact ? i : model->columns[i]] = values[i];
    out[width - 1] = model->paths.expected[k] + qw_block_offset(block, row, k);
}

void qw_cpu_explain(const qw_key_block *block, double *room) {
    const qw_packed_model *model = block->model;
    const int32_t n_classes = model->forest.n_classes;
    const bool has_avx2 = qw_cpu_has_avx2();
    party all;
    all.n_rows = block->n_rows;
    for (int32_t i = 0; i < all.n_rows; i++, room += qw_cpu_explain_room(model)) {
        double *values = room + (int64_t)model->paths.n_levels * QW_SHAP_FRAME;
        uint8_t *standings = (uint8_t *)(values + model->n_inputs);
        all.rows[i] = (qw_shap_row){qw_block_keys(block, i), room, standings, values, 1};
        qw_shap_prepare(&all.rows[i]);
    }
    for (int32_t k = 0; k < n_classes; k++) {
        for (int32_t i = 0; i < all.n_rows; i++)
            memset(all.rows[i].values, 0, (size_t)model->n_inputs * sizeof(double));
        for (int64_t tree = k; tree < model->n_trees; tree += n_classes)
            (has_avx2 ? follow_avx2 : follow_plain)(model, model->paths.paths[tree], &all);
        for (int32_t i = 0; i < all.n_rows; i++) write_class(block, i, k, all.rows[i].values);
    }
}
