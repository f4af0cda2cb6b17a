/* The roles that a model to continue gave to the columns of its file. */
#include "base/memory.h"
#include "model/model.h"
#include "reader/reader.h"

static void add_pair(qw_text *text, const char *name, const char *value) {
    qw_text_format(text, " %s=\"", name);
    for (; *value; value++) {
        if (*value == '"' || *value == '\\') qw_text_add(text, "\\");
        qw_text_append(text, value, 1);
    }
    qw_text_add(text, "\"");
}

qw_status qw_add_model_roles(const qw_model *model, const qw_params *given, qw_text *text,
                             qw_error *err) {
    static const struct {
        qw_param_id id;
        const char *name;
    } roles[] = {
        {QW_PARAM_label_column, "label_column"},
        {QW_PARAM_weight_column, "weight_column"},
        {QW_PARAM_group_column, "group_column"},
        {QW_PARAM_ignore_column, "ignore_column"},
        {QW_PARAM_categorical_feature, "categorical_feature"},
    };
    for (size_t i = 0; i < QW_COUNT_OF(roles); i++) {
        char *value = NULL;
        if (given && given->given[roles[i].id]) continue;
        QW_CHECK(qw_model_param(model, roles[i].name, &value, err));
        if (value && *value) add_pair(text, roles[i].name, value);
        qw_free(value);
    }
    return qw_text_check(text, err);
}

qw_status qw_mark_model_features(const qw_model *model, const qw_params *params, bool *is_feature,
                                 qw_error *err) {
    qw_status status = QW_OK;
    const qw_schema *schema = qw_model_schema(model);
    const char *const *names = (const char *const *)schema->names;
    qw_text text = {0};
    qw_params *own = NULL;
    QW_TRY(qw_add_model_roles(model, NULL, &text, err));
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
