/* The model that a run starts with, whose columns are described from the Dataset's bins. */
#include "train/create_model.h"

#include "base/memory.h"
#include "binning/encoding.h"
#include "dataset/dataset.h"
#include "model/parts.h"

static qw_status range_from_bins(const qw_input_bins *input, qw_column_range *out, qw_error *err) {
    *out = (qw_column_range){
        .is_used = input->n_bins > 0, .least = input->least, .greatest = input->greatest};
    if (!out->is_used || !input->is_categorical) return QW_OK;
    QW_CHECK(QW_MALLOC(&out->categories, input->n_bins, err));
    out->n_categories = input->n_bins;
    for (int32_t bin = 0; bin < input->n_bins; bin++)
        out->categories[bin] = (int32_t)input->bounds[bin];
    return QW_OK;
}

qw_status qw_model_create(const qw_dataset *dataset, const qw_params *params, qw_model **out,
                          qw_error *err) {
    qw_status status = QW_OK;
    qw_model *model = NULL;
    qw_schema *schema = NULL;
    *out = NULL;
    QW_CHECK(qw_model_new(&model, err));
    model->n_classes = params->num_class;
    model->columns->label_index = dataset->label_index;
    QW_TRY(qw_schema_copy(dataset->schema, &schema, err));
    QW_TRY(qw_model_set_schema(model, schema, err));
    for (int32_t i = 0; i < schema->n_columns; i++)
        QW_TRY(range_from_bins(&dataset->binning->inputs[i], &model->columns->ranges[i], err));
    QW_TRY(qw_model_adopt_classes(model, err));
    QW_TRY(qw_model_set_params(model, params, err));
    *out = model;
    return QW_OK;
done:
    qw_model_free(model);
    return status;
}

void qw_model_note_encoding(qw_model *model, const qw_binning *binning) {
    for (int32_t i = 0; i < binning->n_inputs && !binning->encoding->keeps_raw; i++) {
        const qw_encoded_column *column = &binning->encoding->columns[i];
        qw_column_range *range = &model->columns->ranges[i];
        if (!column->is_encoded) continue;
        range->is_encoded = true;
        range->n_categories = 1 + column->n_levels;
        for (int32_t level = 0; level < column->n_levels; level++)
            range->categories[1 + level] = column->levels[level].category;
    }
}
