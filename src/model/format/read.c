/* Reads LightGBM's model text. Nothing in it is trusted: `tree_sizes` is only counted, never
 * followed, and every count is checked against the text that should back it. */
#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/number.h"
#include "model/format/formats.h"

enum { MAX_CLASSES = 1 << 20, LAST_VERSION = 4 };

typedef enum key {
    NUM_CLASS,
    NUM_TREE_PER_ITERATION,
    LABEL_INDEX,
    MAX_FEATURE_IDX,
    OBJECTIVE,
    AVERAGE_OUTPUT,
    FEATURE_NAMES,
    MONOTONE_CONSTRAINTS,
    FEATURE_INFOS,
    EXTENSION_LINE,
    TREE_SIZES,
    VERSION,
    N_KEYS
} key;

static const char *const KEYS[N_KEYS] = {
    "num_class",     "num_tree_per_iteration",
    "label_index",   "max_feature_idx",
    "objective",     "average_output",
    "feature_names", "monotone_constraints",
    "feature_infos", QW_OWN_KEY,
    "tree_sizes",    "version",
};

static qw_list list_of(const qw_span *header, key name) {
    return (qw_list){KEYS[name], header[name]};
}

static int64_t count_items(qw_span list) {
    int64_t count = 0;
    while (qw_span_size(qw_cut_item(&list)) > 0) count++;
    return count;
}

static qw_status check_per_column(qw_list list, int32_t n_columns, qw_error *err) {
    QW_CHECK(qw_list_require(&list, err));
    const int64_t count = count_items(list.rest);
    if (count == n_columns) return QW_OK;
    return QW_FAIL(err, QW_ERROR_FORMAT, "%s has %lld entries, but max_feature_idx promises %d",
                   list.key, (long long)count, n_columns);
}

static bool is_default_name(qw_span name, int32_t column) {
    char digits[QW_NUMBER_BYTES];
    qw_format_int64(digits, column);
    return qw_span_skip(&name, "Column_") && qw_span_is(name, digits);
}

static qw_status read_names(qw_span list, int32_t n_columns, qw_model *model, qw_error *err) {
    qw_status status = QW_OK;
    char *letters = NULL;
    const char **names = NULL;
    qw_schema *schema = NULL;
    QW_TRY(QW_CALLOC(&letters, qw_span_size(list) + 1, err));
    QW_TRY(QW_MALLOC(&names, n_columns, err));
    const char *start = list.at;
    bool has_names = false;
    for (int32_t i = 0; i < n_columns; i++) {
        const qw_span name = qw_cut_item(&list);
        names[i] = memcpy(letters + (name.at - start), name.at, qw_span_size(name));
        has_names |= !is_default_name(name, i);
    }
    QW_TRY(qw_schema_create(n_columns, has_names ? names : NULL, &schema, err));
    QW_TRY(qw_model_set_schema(model, schema, err));
done:
    qw_free(letters);
    qw_free((void *)names);
    return status;
}

static bool scan_interval(qw_span item, qw_column_range *range) {
    return qw_span_double(qw_span_cut(&item, ':'), &range->least) &&
           qw_span_double(qw_span_cut(&item, ']'), &range->greatest) && item.at == item.end;
}

static bool scan_categories(qw_span item, qw_column_range *range) {
    while (item.at != item.end && range->n_categories < INT32_MAX) {
        int64_t category = 0;
        if (!qw_span_int64(qw_span_cut(&item, ':'), &category) || category != (int32_t)category)
            return false;
        range->categories[range->n_categories++] = (int32_t)category;
    }
    return item.at == item.end;
}

static qw_status read_ranges(qw_span list, qw_model_columns *columns, qw_error *err) {
    for (int32_t i = 0; i < columns->schema->n_columns; i++) {
        qw_column_range *range = &columns->ranges[i];
        qw_span item = qw_cut_item(&list);
        if (qw_span_is(item, "none")) continue;
        if (qw_span_skip(&item, "[")) {
            range->is_used = scan_interval(item, range);
        } else {
            QW_CHECK(QW_MALLOC(&range->categories, qw_span_size(item) / 2 + 1, err));
            range->is_used = scan_categories(item, range);
        }
        if (!range->is_used)
            return QW_FAIL(err, QW_ERROR_FORMAT,
                           "entry %d of feature_infos is not none, [min:max] or categories", i);
    }
    return QW_OK;
}

static qw_status read_columns(const qw_span *header, qw_model *model, qw_error *err) {
    int32_t last = 0;
    QW_CHECK(qw_list_only(list_of(header, MAX_FEATURE_IDX), -1, INT32_MAX - 1, &last, err));
    QW_CHECK(qw_list_only(list_of(header, LABEL_INDEX), INT32_MIN, INT32_MAX,
                          &model->columns->label_index, err));
    QW_CHECK(check_per_column(list_of(header, FEATURE_NAMES), last + 1, err));
    QW_CHECK(check_per_column(list_of(header, FEATURE_INFOS), last + 1, err));
    QW_CHECK(read_names(header[FEATURE_NAMES], last + 1, model, err));
    return read_ranges(header[FEATURE_INFOS], model->columns, err);
}

static qw_status read_monotone(qw_list list, qw_model *model, qw_error *err) {
    const int32_t n_columns = qw_model_schema(model)->n_columns;
    if (qw_span_size(list.rest) == 0) return QW_OK;
    QW_CHECK(check_per_column(list, n_columns, err));
    QW_CHECK(QW_MALLOC(&model->settings->monotone, n_columns, err));
    for (int32_t i = 0; i < n_columns; i++)
        QW_CHECK(qw_list_int32(&list, -1, 1, &model->settings->monotone[i], err));
    return QW_OK;
}

static qw_status read_header(const qw_span *header, qw_model *model, qw_error *err) {
    int32_t *n_classes = &model->n_classes;
    QW_CHECK(qw_list_only(list_of(header, NUM_CLASS), 1, MAX_CLASSES, n_classes, err));
    if (header[NUM_TREE_PER_ITERATION].at)
        QW_CHECK(qw_list_only(list_of(header, NUM_TREE_PER_ITERATION), *n_classes, *n_classes,
                              n_classes, err));
    QW_CHECK(read_columns(header, model, err));
    QW_CHECK(read_monotone(list_of(header, MONOTONE_CONSTRAINTS), model, err));
    model->settings->is_averaged = header[AVERAGE_OUTPUT].at != NULL;
    const qw_span objective = header[OBJECTIVE];
    return qw_read_objective_line(objective, *n_classes, &model->settings->link, err);
}

static qw_status add_tree(qw_span *rest, qw_model *model, qw_error *err) {
    qw_tree *tree = NULL;
    if (model->n_trees == INT32_MAX) return QW_FAIL(err, QW_ERROR_FORMAT, "too many trees");
    QW_CHECK(QW_RESERVE(&model->trees, &model->capacity, model->n_trees + 1, err));
    const qw_status status = qw_read_tree(rest, qw_model_schema(model)->n_columns, &tree, err);
    if (status == QW_ERROR_FORMAT) qw_error_prefix(err, "tree %d", model->n_trees);
    QW_CHECK(status);
    model->trees[model->n_trees++] = tree;
    model->is_linear |= tree->is_linear;
    return QW_OK;
}

/* LightGBM 2.0 writes none. */
static qw_status check_version(qw_span text, qw_error *err) {
    int64_t version;
    if (!text.at) return QW_OK;
    qw_span number = qw_span_trim(text);
    if (qw_span_skip(&number, "v") && qw_span_int64(number, &version) && version <= LAST_VERSION)
        return QW_OK;
    return QW_FAIL(err, QW_ERROR_FORMAT,
                   "its format is \"%.*s\", and Quickwood " QW_VERSION
                   " reads up to v%d; upgrade Quickwood",
                   QW_SPAN(text), LAST_VERSION);
}

/* Up to LightGBM 2.1, the importances follow the trees at once. */
static qw_status read_trees(qw_span *rest, qw_span sizes, bool *is_old, qw_model *model,
                            qw_error *err) {
    const int64_t n_promised = count_items(sizes);
    for (;;) {
        if (rest->at == rest->end)
            return QW_FAIL(err, QW_ERROR_FORMAT,
                           "it is cut short: \"end of trees\" does not follow its %d trees",
                           model->n_trees);
        const qw_span line = qw_cut_line(rest);
        *is_old = qw_span_is(line, QW_OLD_END_OF_TREES);
        if (*is_old || qw_span_is(line, "end of trees")) break;
        QW_CHECK(qw_progress("reading the model", model->n_trees, n_promised, err));
        QW_CHECK(add_tree(rest, model, err));
    }
    if (sizes.at && n_promised != model->n_trees)
        return QW_FAIL(err, QW_ERROR_FORMAT, "it has %d trees, but tree_sizes lists %lld",
                       model->n_trees, (long long)n_promised);
    if (model->n_trees % model->n_classes != 0)
        return QW_FAIL(err, QW_ERROR_FORMAT, "its %d trees are not whole rounds of %d",
                       model->n_trees, model->n_classes);
    return QW_OK;
}

/* Lines of any other shape are dropped, since LightGBM's reader cannot bear them. */
static qw_status read_params(qw_span *rest, qw_model *model, qw_error *err) {
    qw_text block = {0};
    while (rest->at != rest->end) {
        const qw_span line = qw_cut_line(rest);
        const size_t size_bytes = qw_span_size(line);
        if (qw_span_is(line, "end of parameters"))
            return qw_text_take(&block, &model->settings->params_block, err);
        if (!memchr(line.at, ':', size_bytes) || memchr(line.at, '\0', size_bytes) ||
            line.at[0] != '[')
            continue;
        model->is_linear |= qw_span_is(line, "[linear_tree: 1]");
        qw_text_append(&block, line.at, size_bytes);
        qw_text_add(&block, "\n");
    }
    qw_text_free(&block);
    return QW_FAIL(err, QW_ERROR_FORMAT, "it is cut short: \"end of parameters\" is missing");
}

/* Whether the text stops within a line that starts a part of the footer, or an importance's name.
 */
static bool stops_in_heading(qw_span line, const qw_schema *schema) {
    static const char *const headings[] = {
        "feature_importances:", "parameters:", "pandas_categorical:null"};
    const size_t size = qw_span_size(line);
    for (size_t i = 0; size > 0 && i < QW_COUNT_OF(headings) + (size_t)schema->n_columns; i++) {
        const bool is_name = i >= QW_COUNT_OF(headings);
        const char *whole = is_name ? schema->plain_names[i - QW_COUNT_OF(headings)] : headings[i];
        if (size < strlen(whole) + is_name && memcmp(line.at, whole, size) == 0) return true;
    }
    return false;
}

/* LightGBM's Python package adds its own list of levels to text of ours, so the last one counts. */
static qw_status read_footer(qw_span rest, qw_model *model, qw_error *err) {
    qw_span levels = {0};
    while (rest.at != rest.end) {
        qw_span line = qw_cut_line(&rest);
        if (line.end == rest.end && stops_in_heading(line, qw_model_schema(model)))
            return QW_FAIL(err, QW_ERROR_FORMAT, "it is cut short after its trees");
        if (qw_span_is(line, "parameters:") && !model->settings->params_block)
            QW_CHECK(read_params(&rest, model, err));
        else if (qw_span_skip(&line, "pandas_categorical:") && !qw_span_is(line, "null"))
            levels = line;
    }
    return levels.at ? qw_read_pandas_levels(levels, model, err) : QW_OK;
}

static qw_status read_model(qw_span rest, qw_model *model, qw_error *err) {
    qw_span header[N_KEYS] = {0};
    bool is_old = false;
    (void)qw_span_skip(&rest, "\xEF\xBB\xBF");
    while (qw_span_skip(&rest, "\n") || qw_span_skip(&rest, "\r")) continue;
    if (!qw_span_is(qw_cut_line(&rest), "tree"))
        return QW_FAIL(err, QW_ERROR_FORMAT, "a model's text begins with the line \"tree\"");
    QW_CHECK(qw_read_keys(&rest, KEYS, N_KEYS, header, err));
    QW_CHECK(check_version(header[VERSION], err));
    QW_CHECK(read_header(header, model, err));
    const char *first_tree = rest.at;
    QW_CHECK(read_trees(&rest, header[TREE_SIZES], &is_old, model, err));
    if (is_old) QW_CHECK(qw_finish_old_file((qw_span){first_tree, rest.at}, rest, model, err));
    if (header[EXTENSION_LINE].at)
        QW_CHECK(qw_read_extension_line(header[EXTENSION_LINE], model, err));
    return read_footer(rest, model, err);
}

qw_status qw_model_from_text(const char *text, size_t size_bytes, qw_model **out, qw_error *err) {
    *out = NULL;
    if (!text) return QW_FAIL(err, QW_ERROR_ARGUMENT, "The model's text is NULL");
    qw_model *model = NULL;
    QW_CHECK(qw_model_new(&model, err));
    qw_status status = read_model((qw_span){text, text + size_bytes}, model, err);
    if (status == QW_ERROR_ARGUMENT) status = QW_ERROR_FORMAT;
    if (status == QW_ERROR_FORMAT) qw_error_prefix(err, "Bad model");
    if (status == QW_OK)
        *out = model;
    else
        qw_model_free(model);
    return status;
}

qw_status qw_model_load(const char *path, qw_model **out, qw_error *err) {
    char *text = NULL;
    size_t size_bytes = 0;
    *out = NULL;
    QW_CHECK(qw_file_read(path, &text, &size_bytes, err));
    const qw_status status = qw_model_from_text(text, size_bytes, out, err);
    if (status == QW_ERROR_FORMAT) qw_error_prefix(err, "%s", path);
    qw_free(text);
    return status;
}
