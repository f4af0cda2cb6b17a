/* SHAP values and their interactions on the CPU. A block of rows traverses each tree together, so
 * that a stop's factors are worked out once; a row's four quadrature points make one vector. */
#include "backend/cpu/backend.h"
#include "backend/cpu/predict.h"

typedef struct party {
    int32_t n_rows;
    const qw_partner *partners; /* of the stop, for interactions */
    qw_shap_row rows[QW_MAX_EXPLAINED_ROWS];
    double sums[QW_MAX_EXPLAINED_ROWS][QW_SHAP_POINTS];
} party;

int64_t qw_cpu_explain_room(const qw_packed_model *model) {
    const int64_t n_levels = model->paths.n_levels;
    return n_levels * qw_explain_frame(model) + qw_explain_values(model) +
           qw_divide_up(n_levels, sizeof(double));
}

QW_SPECIALISED void visit_all(const qw_stop *stop, const qw_factors *factors, const uint32_t *sets,
                              party *all, int32_t kind, bool pairs) {
    const int32_t n_rows = all->n_rows;
    for (int32_t i = 0; i < n_rows; i++) {
        qw_shap_row row = all->rows[i];
        row.keys.stride = 1;
        row.stride = 1;
        if (pairs)
            qw_pair_visit(stop, factors, sets, &row, all->partners, kind);
        else
            qw_shap_visit(stop, factors, sets, &row, all->sums[i], kind);
    }
}

QW_SPECIALISED void pass_stops(const qw_packed_model *model, qw_shap_path path, party *all,
                               bool pairs) {
    for (int32_t done = 0; done < path.n_points; done += QW_SHAP_POINTS) {
        const qw_point *points = model->paths.points + path.first_point + done;
        if (pairs) all->partners = model->paths.partners + path.first_partner;
        memset(all->sums, 0, (size_t)all->n_rows * sizeof all->sums[0]);
        for (int32_t i = 0; i < path.n_stops; i++) {
            const qw_stop stop = model->paths.stops[path.first_stop + i];
            qw_factors factors;
            for (int32_t q = 0; q < QW_SHAP_POINTS; q++)
                qw_shap_factors(&stop, points[q], q, &factors);
            if (stop.kind == QW_STOP_ENTER)
                visit_all(&stop, &factors, model->forest.sets, all, QW_STOP_ENTER, pairs);
            else if (stop.kind == QW_STOP_LEAF)
                visit_all(&stop, &factors, model->forest.sets, all, QW_STOP_LEAF, pairs);
            else
                visit_all(&stop, &factors, model->forest.sets, all, QW_STOP_LEAVE, pairs);
            if (pairs) all->partners += qw_stop_partners(&stop);
        }
    }
}

QW_SPECIALISED void follow_path(const qw_packed_model *model, qw_shap_path path, party *all) {
    if (model->kind == QW_PREDICT_INTERACTION)
        pass_stops(model, path, all, true);
    else
        pass_stops(model, path, all, false);
}

static void follow_plain(const qw_packed_model *model, qw_shap_path path, party *all) {
    follow_path(model, path, all);
}

QW_AVX2 static void follow_avx2(const qw_packed_model *model, qw_shap_path path, party *all) {
    follow_path(model, path, all);
}

void qw_cpu_write_contributions(const qw_key_block *block, int32_t row, int32_t k,
                                const double *values, int64_t stride) {
    const qw_packed_model *model = block->model;
    const qw_predict_batch *batch = block->batch;
    const int64_t width = batch->width / model->forest.n_classes;
    double *out = qw_block_out(block, row) + k * width;
    if (!batch->adds) {
        memset(out, 0, (size_t)width * sizeof *out);
        out[width - 1] = qw_block_offset(block, row, k);
    }
    out[width - 1] += (batch->patterns ? batch->patterns->expected : model->paths.expected)[k];
    const qw_pair_matrix matrix = {out, model->n_columns + 1, model->columns, model->n_inputs};
    if (model->kind != QW_PREDICT_INTERACTION) {
        for (int32_t i = 0; i < model->n_inputs; i++)
            out[batch->is_compact ? i : model->columns[i]] += values[i * stride];
        return;
    }
    for (int64_t i = 0; i < qw_explain_values(model); i++)
        qw_pair_write(&matrix, model->paths.pairs, i, values[i * stride]);
    for (int32_t i = 0; i < model->n_inputs; i++) qw_pair_finish(&matrix, i);
}

void qw_cpu_explain(const qw_key_block *block, double *room) {
    const qw_packed_model *model = block->model;
    const int32_t n_classes = model->forest.n_classes;
    const bool has_avx2 = qw_cpu_has_avx2();
    party all;
    all.n_rows = block->n_rows;
    for (int32_t i = 0; i < all.n_rows; i++, room += qw_cpu_explain_room(model)) {
        double *values = room + model->paths.n_levels * qw_explain_frame(model);
        uint8_t *standings = (uint8_t *)(values + qw_explain_values(model));
        all.rows[i] = (qw_shap_row){qw_block_keys(block, i), room, standings, values, 1};
        qw_shap_prepare(&all.rows[i]);
    }
    for (int32_t k = 0; k < n_classes; k++) {
        for (int32_t i = 0; i < all.n_rows; i++)
            memset(all.rows[i].values, 0, (size_t)qw_explain_values(model) * sizeof(double));
        for (int64_t tree = k; tree < model->n_trees; tree += n_classes)
            (has_avx2 ? follow_avx2 : follow_plain)(model, model->paths.paths[tree], &all);
        for (int32_t i = 0; i < all.n_rows; i++)
            qw_cpu_write_contributions(block, i, k, all.rows[i].values, 1);
    }
}
