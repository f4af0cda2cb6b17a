/* Parameters and Datasets: which ones a Dataset fixes, and lists of its columns. */
#include <string.h>

#include "params/names_alike.h"
#include "params/table.h"

bool qw_param_is_fixed(qw_param_id id) {
    const qw_param_entry *entry = &qw_param_table[id];
    return strcmp(entry->group, "dataset") == 0 && !(entry->flags & LOADING);
}

static qw_status check_same(const qw_params *built, const qw_params *after, qw_param_id id,
                            qw_error *err) {
    qw_status status = QW_OK;
    qw_text old = {0};
    qw_text new = {0};
    qw_text_add(&old, "\"");
    qw_text_add(&new, "\"");
    qw_value_write(built, id, &old);
    qw_value_write(after, id, &new);
    QW_TRY(qw_text_check(&old, err));
    QW_TRY(qw_text_check(&new, err));
    if (strcmp(old.data, new.data) != 0) {
        status = QW_FAIL(err, QW_ERROR_ARGUMENT,
                         "Cannot change %s after constructed Dataset handle: it was built with "
                         "%.200s\", not %.200s\"",
                         qw_param_table[id].name, old.data, new.data);
    }
done:
    qw_text_free(&old);
    qw_text_free(&new);
    return status;
}

qw_status qw_params_check_dataset(const qw_params *built, const qw_params *after, qw_error *err) {
    for (qw_param_id id = 0; id < QW_N_PARAMS; id++) {
        if (after->given[id] && qw_param_is_fixed(id)) QW_CHECK(check_same(built, after, id, err));
    }
    return QW_OK;
}

qw_status qw_params_check_leaf_size(const qw_params *params, int32_t least_leaf, qw_error *err) {
    if (params->min_data_in_leaf >= least_leaf) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "Reducing `min_data_in_leaf` with `feature_pre_filter=true` is not possible: "
                   "the Dataset has dropped columns that cannot be split with %d rows a leaf, and "
                   "this run has %d. Build it again for that, or with feature_pre_filter=false",
                   least_leaf, params->min_data_in_leaf);
}

qw_status qw_params_check_change(const char *before, const char *after, qw_error *err) {
    qw_status status = QW_OK;
    qw_params *old = NULL;
    qw_params *new = NULL;
    QW_TRY(qw_params_parse_quietly(before, &old, err));
    QW_TRY(qw_params_parse_quietly(after, &new, err));
    QW_TRY(qw_params_check_dataset(old, new, err));
    if (old->feature_pre_filter && QW_GIVEN(new, min_data_in_leaf))
        status = qw_params_check_leaf_size(new, old->min_data_in_leaf, err);
done:
    qw_params_free(old);
    qw_params_free(new);
    return status;
}

/* For a name that no column has exactly. False unless just one is alike. */
static bool mark_alike(qw_span name, const char *const *names, int32_t n_columns, bool *marks) {
    int32_t found = -1;
    for (int32_t column = 0; names && column < n_columns; column++) {
        if (!*names[column] || !qw_names_alike(name, qw_span_of(names[column]))) continue;
        if (found >= 0) return false;
        found = column;
    }
    if (found >= 0) marks[found] = true;
    return found >= 0;
}

qw_status qw_params_mark_columns(const qw_params *params, qw_param_id id, const char *const *names,
                                 int32_t n_columns, bool *marks, qw_error *err) {
    const char *key = qw_param_table[id].name;
    if (!params->given[id] || strcmp(params->given[id], "none") == 0) return QW_OK;
    qw_span list = qw_span_of(params->given[id]);
    qw_span item;
    if (qw_span_skip(&list, "name:")) {
        while (list.at < list.end) {
            const int32_t column = qw_cut_column_name(&list, ",", names, n_columns);
            if (column >= 0) {
                marks[column] = true;
                qw_span_skip(&list, ",");
            } else if (!qw_span_skip(&list, " ") && qw_span_next_item(&list, &item) &&
                       !mark_alike(item, names, n_columns, marks)) {
                return QW_FAIL(err, QW_ERROR_ARGUMENT, "%s names \"%.*s\", but %s", key,
                               QW_SPAN(item),
                               names ? "no column is called that" : "the columns have no names");
            }
        }
        return QW_OK;
    }
    while (qw_span_next_item(&list, &item)) {
        int64_t column;
        if (!qw_span_int64(item, &column)) {
            return QW_FAIL(err, QW_ERROR_ARGUMENT,
                           "%s holds \"%.*s\", which is not a number. To give names, start the "
                           "list with name:",
                           key, QW_SPAN(item));
        }
        if (column < 0 || column >= n_columns) {
            return QW_FAIL(err, QW_ERROR_ARGUMENT,
                           "%s names column %.*s, but the data has %d, numbered from 0", key,
                           QW_SPAN(item), n_columns);
        }
        marks[column] = true;
    }
    return QW_OK;
}
