/* What a model to continue or to evaluate says of its file: the columns' roles, and the metrics. */
#include "base/memory.h"
#include "dataset/build/role_columns.h"
#include "model/match.h"
#include "model/model.h"
#include "params/table.h"
#include "reader/reader.h"

qw_status qw_mark_model_features(const qw_model *model, const qw_params *params, bool *is_feature,
                                 qw_error *err) {
    qw_status status = QW_OK;
    const qw_schema *schema = qw_model_schema(model);
    const char *const *names = (const char *const *)schema->names;
    qw_text text = {0};
    qw_params *own = NULL;
    QW_TRY(qw_add_model_roles(model, NULL, true, &text, err));
    QW_TRY(qw_params_parse_quietly(text.data, &own, err));
    QW_TRY(qw_params_mark_columns(own, QW_PARAM_ignore_column, names, schema->n_columns, is_feature,
                                  err));
    QW_TRY(qw_params_mark_columns(params, QW_PARAM_ignore_column, names, schema->n_columns,
                                  is_feature, err));
    for (int32_t i = 0; i < schema->n_columns; i++) is_feature[i] = !is_feature[i] && *names[i];
done:
    qw_params_free(own);
    qw_text_free(&text);
    return status;
}

/* A run without metrics, or with only the caller's own, leaves them to the objective. */
qw_status qw_add_model_metrics(const qw_model *model, const qw_params *given, qw_text *text,
                               qw_error *err) {
    for (qw_param_id id = 0; id < QW_N_PARAMS; id++) {
        const qw_param_entry *entry = &qw_param_table[id];
        char *value = NULL;
        if (strcmp(entry->group, "metric") != 0 || given->given[id]) continue;
        QW_CHECK(qw_model_param(model, entry->name, &value, err));
        if (value && *value && strcmp(value, "custom") != 0)
            qw_add_param_pair(text, entry->name, value);
        qw_free(value);
    }
    return qw_text_check(text, err);
}

/* A column on which no tree splits need not be there, nor hold numbers. */
qw_status qw_reader_map_model(qw_reader *reader, const qw_model *model, bool reads_labels,
                              qw_error *err) {
    qw_status status = QW_OK;
    const qw_schema *schema = reader->known;
    uint8_t *uses = NULL;
    bool *is_used = NULL;
    QW_TRY(qw_model_uses(model, &uses, err));
    QW_TRY(QW_CALLOC(&is_used, schema->n_columns, err));
    for (int32_t i = 0; i < schema->n_columns; i++) is_used[i] = uses[i] & QW_USE_NEEDED;
    const qw_known_columns known = {.schema = schema,
                                    .is_used = is_used,
                                    .label_index = qw_model_label_index(model),
                                    .reads_labels = reads_labels,
                                    .needs_same_label = reads_labels};
    status = qw_reader_map_known(reader, &known, err);
done:
    qw_free(uses);
    qw_free(is_used);
    return status;
}
