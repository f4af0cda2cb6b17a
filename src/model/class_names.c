/* What a client calls a classifier's classes. They are kept as the levels of one column. */
#include "base/json.h"
#include "input/levels.h"
#include "model/format/formats.h"
#include "model/lock.h"

static qw_status create_names(qw_schema **out, qw_error *err) {
    return qw_schema_create(1, (const char *const[]){"classes"}, out, err);
}

qw_status qw_read_class_names(const qw_json *list, qw_model *model, qw_error *err) {
    const int32_t most = QW_MAX(model->n_classes, 2);
    if (!qw_json_is(list, QW_JSON_ARRAY) || list->count < 1 || list->count > most)
        return QW_FAIL(err, QW_ERROR_FORMAT, "The classes' names must be a list of up to %d", most);
    qw_schema *names = NULL;
    QW_CHECK(create_names(&names, err));
    const qw_status status = qw_read_levels(list, false, names, 0, err);
    if (status == QW_OK) {
        qw_lock(model);
        qw_schema *old = model->class_names;
        model->class_names = names;
        qw_unlock(model);
        names = old;
    }
    qw_schema_free(names);
    return status;
}

qw_status qw_model_name_classes(qw_model *model, const char *json, qw_error *err) {
    if (!model || !json) return QW_FAIL(err, QW_ERROR_ARGUMENT, "The model or the names are NULL");
    qw_json *list = NULL;
    QW_CHECK(qw_json_parse(json, strlen(json), &list, err));
    const qw_status status = qw_read_class_names(list, model, err);
    qw_json_free(list);
    return status;
}

qw_status qw_model_class_names(const qw_model *model, char **out, qw_error *err) {
    if (!model || !out) return QW_FAIL(err, QW_ERROR_ARGUMENT, "The model or the result is NULL");
    qw_text json = {0};
    qw_lock(model);
    if (model->class_names)
        qw_write_levels(qw_schema_levels(model->class_names, 0), &json);
    else
        qw_text_add(&json, "null");
    qw_unlock(model);
    return qw_text_take(&json, out, err);
}

const qw_levels *qw_model_classes(const qw_model *model) {
    if (!model) return NULL;
    qw_lock(model);
    const qw_levels *classes = model->class_names ? qw_schema_levels(model->class_names, 0) : NULL;
    qw_unlock(model);
    return classes;
}

qw_status qw_model_adopt_classes(qw_model *model, qw_error *err) {
    qw_origin *origin = &model->columns->schema->origin;
    if (!origin->classes || origin->classes->view.count > QW_MAX(model->n_classes, 2)) return QW_OK;
    QW_CHECK(create_names(&model->class_names, err));
    model->class_names->levels[0] = origin->classes;
    origin->classes = NULL;
    return QW_OK;
}
