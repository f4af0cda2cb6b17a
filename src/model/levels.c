/* Category levels as JSON, and LightGBM's `pandas_categorical`: a list of levels for each column of
 * a frame that had any, in order, with nothing to say which columns those were. */
#include "input/levels.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/number.h"
#include "model/format/formats.h"

static bool is_spelt_whole(const char *number) {
    return strspn(number, "-0123456789") == strlen(number);
}

/* Spelt afresh, since JSON allows fewer spellings than our callers may use. A real keeps its point,
 * which tells its type. */
static void write_number(const char *level, qw_level_type type, qw_text *text) {
    int64_t whole = 0;
    double real = 0;
    if (type == QW_LEVEL_INTEGER && qw_span_int64(qw_span_of(level), &whole)) {
        qw_text_int(text, whole);
    } else if (type == QW_LEVEL_INTEGER && *level && is_spelt_whole(level)) {
        qw_text_add(text, level);
    } else if (qw_span_double(qw_span_of(level), &real)) {
        qw_json_add_number(text, real);
        if (is_spelt_whole(qw_spell(real).text)) qw_text_add(text, ".0");
    } else {
        qw_json_add_string(text, level);
    }
}

void qw_write_levels(const qw_levels *levels, qw_text *text) {
    qw_text_add(text, "[");
    for (int32_t i = 0; i < levels->count; i++) {
        const char *level = levels->values[i];
        if (i > 0) qw_text_add(text, ", ");
        if (levels->type == QW_LEVEL_TEXT && *level == *QW_NUMBER_MARK)
            write_number(level + 1, is_spelt_whole(level + 1) ? QW_LEVEL_INTEGER : QW_LEVEL_REAL,
                         text);
        else if (levels->type == QW_LEVEL_TEXT)
            qw_json_add_string(text, level);
        else if (levels->type == QW_LEVEL_BOOLEAN)
            qw_text_add(text, strcmp(level, "true") == 0 ? "true" : "false");
        else
            write_number(level, levels->type, text);
    }
    qw_text_add(text, "]");
}

void qw_write_pandas_levels(const qw_model *model, qw_text *text) {
    const qw_schema *schema = qw_model_schema(model);
    const char *as_read = model->columns->pandas_levels.json;
    int32_t n_written = 0;
    for (int32_t i = 0; i < schema->n_columns; i++) {
        const qw_levels *levels = qw_schema_levels(schema, i);
        if (!levels) continue;
        qw_text_add(text, n_written++ ? ", " : "[");
        qw_write_levels(levels, text);
    }
    if (n_written)
        qw_text_add(text, "]");
    else
        qw_text_add(text, as_read ? as_read : "null");
}

static qw_level_type type_of(const qw_json *list) {
    int32_t n_booleans = 0;
    int32_t n_numbers = 0;
    int32_t n_whole = 0;
    for (int32_t i = 0; i < list->count; i++) {
        const qw_json *value = &list->items[i];
        n_booleans += value->type == QW_JSON_BOOLEAN;
        n_numbers += value->type == QW_JSON_NUMBER;
        n_whole += value->type == QW_JSON_NUMBER && is_spelt_whole(value->text);
    }
    if (list->count == 0) return QW_LEVEL_TEXT;
    if (n_booleans == list->count) return QW_LEVEL_BOOLEAN;
    if (n_whole == list->count) return QW_LEVEL_INTEGER;
    return n_numbers == list->count ? QW_LEVEL_REAL : QW_LEVEL_TEXT;
}

static qw_status mark_number(const char *number, const char **out, qw_error *err) {
    qw_text text = {0};
    qw_text_format(&text, QW_NUMBER_MARK "%s", number);
    return qw_text_take(&text, (char **)out, err);
}

/* `*out` is to be freed even after a failure. */
static qw_status read_list(const qw_json *list, qw_level_set **out, qw_error *err) {
    qw_status status = QW_OK;
    const qw_level_type type = type_of(list);
    const char **values = NULL;
    for (int32_t i = 0; i < list->count; i++)
        if (!list->items[i].text)
            return QW_FAIL(err, QW_ERROR_FORMAT, "level %d is not a string, a number or a boolean",
                           i);
    QW_CHECK(QW_CALLOC(&values, list->count, err));
    for (int32_t i = 0; i < list->count; i++) {
        if (type == QW_LEVEL_TEXT && list->items[i].type == QW_JSON_NUMBER)
            QW_TRY(mark_number(list->items[i].text, &values[i], err));
        else
            values[i] = list->items[i].text;
    }
    status = qw_level_set_copy(&(qw_levels){values, list->count, type, false}, out, err);
done:
    for (int32_t i = 0; i < list->count; i++)
        if (values[i] != list->items[i].text) qw_free((void *)values[i]);
    qw_free((void *)values);
    return status;
}

qw_status qw_read_levels(const qw_json *list, bool ordered, qw_schema *schema, int32_t column,
                         qw_error *err) {
    qw_level_set_free(schema->levels[column]);
    schema->levels[column] = NULL;
    const qw_status status = read_list(list, &schema->levels[column], err);
    if (status == QW_OK)
        schema->levels[column]->view.ordered = ordered;
    else
        qw_error_prefix(err, "Column %d (%.100s)", column, schema->names[column]);
    return status;
}

static qw_status parse_lists(qw_span json, qw_json **out, qw_error *err) {
    QW_CHECK(qw_json_parse(json.at, qw_span_size(json), out, err));
    bool is_valid = qw_json_is(*out, QW_JSON_ARRAY) || qw_json_is(*out, QW_JSON_NULL);
    for (int32_t i = 0; i < (*out)->count; i++) is_valid &= (*out)->items[i].type == QW_JSON_ARRAY;
    return is_valid ? QW_OK : QW_FAIL(err, QW_ERROR_FORMAT, "it is not a list of lists");
}

static bool skip_digits(const char **at) {
    const size_t count = strspn(*at, "0123456789");
    *at += count;
    return count > 0;
}

/* Of one that our parser took, which also takes the likes of 01, 1. and Inf. */
static bool is_spelt_as_in_python(const char *number) {
    const char *at = number + (*number == '-');
    if (strcmp(number, "NaN") == 0 || strcmp(at, "Infinity") == 0) return true;
    const char *first = at;
    if (!skip_digits(&at) || (*first == '0' && at > first + 1)) return false;
    if (*at != '.') return true;
    at++;
    return skip_digits(&at);
}

/* NOLINTNEXTLINE(misc-no-recursion): QW_JSON_MAX_DEPTH bounds it. */
static qw_status check_spelling(const qw_json *value, qw_error *err) {
    if (value->type == QW_JSON_NUMBER && !is_spelt_as_in_python(value->text))
        return QW_FAIL(err, QW_ERROR_FORMAT, "%.40s is not a number of JSON", value->text);
    for (int32_t i = 0; i < value->count; i++) QW_CHECK(check_spelling(&value->items[i], err));
    return QW_OK;
}

/* LightGBM's package lists the columns that it made categorical among the parameters. */
static qw_status read_named(const qw_model *model, bool *is_named, qw_error *err) {
    char *list = NULL;
    QW_CHECK(qw_model_param(model, "categorical_feature", &list, err));
    qw_span rest = qw_span_of(list ? list : "");
    int64_t column = 0;
    for (qw_span item; qw_span_next_item(&rest, &item);)
        if (qw_span_int64(item, &column) && column >= 0 &&
            column < qw_model_schema(model)->n_columns)
            is_named[column] = true;
    qw_free(list);
    return QW_OK;
}

/* A list that cannot be read stays NULL: the model still serves matrices. */
static qw_status keep_lists(const qw_json *lists, qw_model *model, qw_error *err) {
    qw_pandas_levels *kept = &model->columns->pandas_levels;
    QW_CHECK(QW_CALLOC(&kept->lists, lists->count, err));
    kept->n_lists = lists->count;
    for (int32_t i = 0; i < lists->count; i++) {
        const qw_status status = read_list(&lists->items[i], &kept->lists[i], err);
        if (status == QW_OK) continue;
        if (status == QW_ERROR_MEMORY) return status;
        qw_level_set_free(kept->lists[i]);
        kept->lists[i] = NULL;
    }
    QW_CHECK(QW_CALLOC(&kept->is_named, qw_model_schema(model)->n_columns, err));
    return read_named(model, kept->is_named, err);
}

/* The text is written out again as it is, also into the dump, so any parser must take it. */
qw_status qw_read_pandas_levels(qw_span json, qw_model *model, qw_error *err) {
    qw_status status = QW_OK;
    qw_json *lists = NULL;
    QW_TRY(parse_lists(json, &lists, err));
    QW_TRY(check_spelling(lists, err));
    if (!qw_json_is(lists, QW_JSON_ARRAY) || qw_schema_has_levels(qw_model_schema(model)))
        goto done;
    (void)qw_span_skip(&json, "\xEF\xBB\xBF");
    QW_TRY(qw_span_copy(&model->columns->pandas_levels.json, json, err));
    status = keep_lists(lists, model, err);
done:
    if (status != QW_OK) qw_error_prefix(err, "pandas_categorical");
    qw_json_free(lists);
    return status;
}

qw_status qw_model_levels(const qw_model *model, char **out, qw_error *err) {
    qw_text json = {0};
    qw_model *saved = NULL;
    QW_CHECK(qw_model_copy_to_save(model, QW_ALL_ROUNDS, &saved, err));
    qw_write_pandas_levels(saved, &json);
    qw_model_free(saved);
    return qw_text_take(&json, out, err);
}

qw_status qw_model_with_levels(const qw_model *model, const char *json, qw_model **out,
                               qw_error *err) {
    qw_status status = QW_OK;
    qw_model *copy = NULL;
    *out = NULL;
    if (strpbrk(json, "\r\n"))
        return QW_FAIL(err, QW_ERROR_FORMAT, "pandas_categorical: it must be on one line");
    QW_CHECK(qw_model_copy(model, QW_ALL_ROUNDS, &copy, err));
    QW_TRY(qw_model_own_columns(copy, err));
    for (int32_t i = 0; i < copy->columns->schema->n_columns; i++)
        QW_TRY(qw_schema_set_levels(copy->columns->schema, i, NULL, err));
    QW_TRY(qw_read_pandas_levels(qw_span_of(json), copy, err));
    *out = copy;
    return QW_OK;
done:
    qw_model_free(copy);
    return status;
}
