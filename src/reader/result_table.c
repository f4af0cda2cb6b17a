#include "reader/result_table.h"

#include "base/memory.h"
#include "base/number.h"
#include "math/objectives.h"
#include "model/model.h"
#include "predict/predictor.h"
#include "reader/csv_cell.h"

/* ---- Opening -------------------------------------------------------------------------------- */

/* An item is one column if the header has that very name, and otherwise a list. */
static qw_status keep_columns(qw_result_table *table, qw_span list, qw_error *err) {
    const qw_reader *reader = table->reader;
    int32_t field = -1;
    if (reader->dialect.is_libsvm)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "%s is LibSVM, which has no columns to keep",
                       reader->path);
    const bool is_one = qw_reader_find_kept(reader, list, &field, NULL) == QW_OK;
    do {
        if (!is_one) QW_CHECK(qw_reader_find_kept(reader, qw_span_cut(&list, ','), &field, err));
        QW_CHECK(QW_RESERVE(&table->kept, &table->capacity, table->n_kept + 1, err));
        table->kept[table->n_kept++] = field;
    } while (!is_one && list.at < list.end);
    return QW_OK;
}

static qw_status name_classes(qw_result_table *table, int32_t count, qw_error *err) {
    const qw_levels *named = qw_model_classes(qw_predictor_model(table->predictor));
    if (named && named->count == count) return qw_level_set_copy(named, &table->classes, err);
    QW_CHECK(qw_level_set_create(QW_LEVEL_INTEGER, false, &table->classes, err));
    for (int32_t i = 0; i < count; i++) {
        qw_spelling buffer;
        QW_CHECK(qw_level_set_add(table->classes, qw_level_of_number(i, &buffer), err));
    }
    return QW_OK;
}

qw_status qw_result_table_open(qw_result_table *table, const char *const *kept, int32_t n_kept,
                               qw_error *err) {
    const qw_model *model = qw_predictor_model(table->predictor);
    const qw_objective_kind objective = qw_model_link(model).objective;
    const int32_t n_outputs = qw_model_describe(model).n_classes;
    const bool is_multiclass = qw_objective_has(objective, QW_MULTICLASS);
    const bool is_binary = objective == QW_OBJECTIVE_BINARY ||
                           (objective == QW_OBJECTIVE_CROSS_ENTROPY && qw_model_classes(model));
    table->width = qw_predictor_width(table->predictor);
    if (is_binary || is_multiclass) {
        QW_CHECK(name_classes(table, is_binary ? 2 : QW_MAX(n_outputs, 2), err));
        table->is_multi_label = is_binary && n_outputs > 1;
        if (table->predictor->kind == QW_PREDICT_VALUE)
            table->n_classes = table->classes->view.count;
    }
    for (int32_t i = 0; i < n_kept; i++) QW_CHECK(keep_columns(table, qw_span_of(kept[i]), err));
    return QW_OK;
}

void qw_result_table_clear(qw_result_table *table) {
    qw_level_set_free(table->classes);
    qw_free(table->kept);
}

static qw_span class_name(const qw_result_table *table, int32_t index) {
    const char *name = table->classes->values[index];
    return qw_span_of(name + (*name == *QW_NUMBER_MARK));
}

/* ---- The header ----------------------------------------------------------------------------- */

typedef struct header {
    const qw_result_table *table;
    qw_text *line;
    qw_text name;        /* of the next column */
    qw_level_set *taken; /* the names so far */
    char *levels;        /* the model's alpha, if each output is for one of them */
} header;

/* A name that is taken gets underscores, so that a later reader can tell the columns apart. */
static qw_status add_name(header *job, qw_error *err) {
    qw_text *name = &job->name;
    qw_text_add(name, "");
    while (!name->failed && qw_level_set_find(job->taken, qw_span_of(name->data)) >= 0)
        qw_text_add(name, "_");
    QW_CHECK(qw_text_check(name, err));
    if (job->taken->view.count > 0) qw_text_add(job->line, ",");
    qw_add_csv_cell(job->line, qw_span_of(name->data));
    name->size_bytes = 0;
    return qw_level_set_add(job->taken, qw_span_of(name->data), err);
}

/* NULL unless each output has a column of labels with a name. */
static const char *label_name(const qw_model *model, int32_t output) {
    const qw_origin *origin = &qw_model_schema(model)->origin;
    if (origin->n_more_labels + 1 != qw_model_describe(model).n_classes) return NULL;
    return output ? origin->more_labels[output - 1].name : origin->label_name;
}

static qw_objective_kind objective_of(const header *job) {
    return qw_model_link(qw_predictor_model(job->table->predictor)).objective;
}

static void add_level(header *job, int32_t output) {
    qw_span list = qw_span_of(job->levels);
    double level = output;
    while (output-- > 0) (void)qw_span_cut(&list, ',');
    (void)qw_span_double(qw_span_cut(&list, ','), &level);
    qw_text_add(&job->name, "_");
    qw_text_short(&job->name, level);
}

/* Where the model has several outputs, says which. */
static void add_output(header *job, int32_t output) {
    const qw_result_table *table = job->table;
    const qw_model *model = qw_predictor_model(table->predictor);
    if (qw_model_describe(model).n_classes == 1) return;
    const char *name = table->classes && !table->is_multi_label ? class_name(table, output).at
                                                                : label_name(model, output);
    if (objective_of(job) == QW_OBJECTIVE_NORMAL) name = output ? "log_deviation" : "mean";
    if (job->levels)
        add_level(job, output);
    else if (name)
        qw_text_format(&job->name, "_%s", name);
    else
        qw_text_format(&job->name, "_%d", output);
}

/* The class, or one for each label, and then the probabilities. */
static void spell_classified(header *job, int64_t index) {
    const qw_result_table *table = job->table;
    if (table->is_multi_label) {
        qw_text_add(&job->name, index < table->width ? "prediction" : "probability");
        add_output(job, (int32_t)(index % table->width));
    } else if (index == 0) {
        qw_text_add(&job->name, "prediction");
    } else {
        qw_text_format(&job->name, "probability_%s", class_name(table, (int32_t)index - 1).at);
    }
}

static void spell_value(header *job, int32_t index) {
    const qw_param_double_list *times = &job->table->predictor->params->survival_times;
    if (times->count) {
        qw_text_add(&job->name, "survival_");
        qw_text_short(&job->name, times->items[index]);
    } else if (objective_of(job) == QW_OBJECTIVE_NORMAL) {
        qw_text_add(&job->name, index ? "deviation" : "mean");
    } else {
        qw_text_add(&job->name, job->levels ? qw_objective_name(objective_of(job)) : "prediction");
        add_output(job, index);
    }
}

static void spell_pair(header *job, const qw_schema *schema, int64_t first, int64_t second) {
    const int32_t last = schema->n_columns;
    if (first == last && second == last)
        qw_text_add(&job->name, "expected_value");
    else
        qw_text_format(&job->name, "interaction_%s:%s",
                       first < last ? schema->names[first] : "expected_value",
                       second < last ? schema->names[second] : "expected_value");
}

static void spell_result(header *job, int64_t index) {
    const qw_schema *schema = qw_model_schema(qw_predictor_model(job->table->predictor));
    const int64_t n_terms = (int64_t)schema->n_columns + 1;
    switch (job->table->predictor->kind) {
    case QW_PREDICT_LEAF: qw_text_format(&job->name, "tree_%lld", (long long)index); return;
    case QW_PREDICT_INTERACTION:
        spell_pair(job, schema, index / n_terms % n_terms, index % n_terms);
        index /= n_terms * n_terms;
        break;
    case QW_PREDICT_CONTRIBUTION:
    case QW_PREDICT_INTERVENTIONAL:
        if (index % n_terms == schema->n_columns)
            qw_text_add(&job->name, "expected_value");
        else
            qw_text_format(&job->name, "contribution_%s", schema->names[index % n_terms]);
        index /= n_terms;
        break;
    case QW_PREDICT_RAW: qw_text_add(&job->name, "score"); break;
    default: spell_value(job, (int32_t)index); return;
    }
    add_output(job, (int32_t)index);
}

static qw_status add_names(header *job, qw_error *err) {
    const qw_result_table *table = job->table;
    for (int32_t i = 0; i < table->n_kept; i++) {
        const char *name = table->reader->fields[table->kept[i]].name;
        if (name && *name)
            qw_text_add(&job->name, name);
        else
            qw_text_format(&job->name, "column_%d", table->kept[i]);
        QW_CHECK(add_name(job, err));
    }
    const int64_t n_results = !table->n_classes       ? table->width
                              : table->is_multi_label ? 2 * table->width
                                                      : table->n_classes + 1;
    for (int64_t i = 0; i < n_results; i++) {
        (table->n_classes ? spell_classified : spell_result)(job, i);
        QW_CHECK(add_name(job, err));
    }
    qw_text_add(job->line, "\n");
    return qw_text_check(job->line, err);
}

qw_status qw_result_table_header(const qw_result_table *table, qw_text *line, qw_error *err) {
    header job = {.table = table, .line = line};
    qw_status status = qw_level_set_create(QW_LEVEL_TEXT, false, &job.taken, err);
    const qw_model *model = qw_predictor_model(table->predictor);
    if (status == QW_OK && qw_transform_sorts(qw_model_link(model).transform))
        status = qw_model_param(model, "alpha", &job.levels, err);
    if (status == QW_OK) status = add_names(&job, err);
    qw_level_set_free(job.taken);
    qw_text_free(&job.name);
    qw_free(job.levels);
    return status;
}

/* ---- Rows ----------------------------------------------------------------------------------- */

static void add_numbers(qw_text *line, const double *values, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        if (i > 0) qw_text_add(line, ",");
        qw_text_short(line, values[i]);
    }
}

static void add_class(const qw_result_table *table, int32_t index, qw_text *line) {
    qw_add_csv_cell(line, class_name(table, index));
    qw_text_add(line, ",");
}

static void add_classified(const qw_result_table *table, const double *results, qw_text *line) {
    if (table->is_multi_label) {
        for (int64_t k = 0; k < table->width; k++) add_class(table, results[k] > 0.5, line);
        add_numbers(line, results, table->width);
        return;
    }
    const double both[] = {1 - results[0], results[0]};
    const int64_t count = table->width == 1 ? 2 : table->width;
    int32_t best = 0;
    if (table->width == 1) results = both;
    for (int32_t k = 1; k < count; k++)
        if (results[k] > results[best]) best = k;
    add_class(table, best, line);
    add_numbers(line, results, count);
}

void qw_result_table_row(const qw_result_table *table, qw_span record, const double *results,
                         qw_text *scratch, qw_text *line) {
    for (int32_t i = 0; i < table->n_kept; i++) {
        qw_field_text raw;
        if (qw_record_field(table->reader->dialect, record, table->kept[i], &raw))
            qw_add_csv_cell(line, qw_field_spelling(raw, scratch));
        qw_text_add(line, ",");
    }
    if (table->n_classes)
        add_classified(table, results, line);
    else
        add_numbers(line, results, table->width);
    qw_text_add(line, "\n");
}
