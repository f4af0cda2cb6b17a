/* LGBM_DatasetCreateFromCSRFunc, whose argument is a C++ object:
 *
 *     std::function<void(int row, std::vector<std::pair<int, double>> &entries)>
 *
 * The adapter has no C++ runtime, so it calls the object through the layout of libstdc++, which
 * LightGBM's own Linux builds require of their callers too. The function must not throw. */
#include "adapter.h"
#include "base/library.h"

typedef struct cpp_pair {
    int column;
    double value;
} cpp_pair;

typedef struct cpp_vector {
    cpp_pair *begin;
    cpp_pair *end;
    cpp_pair *storage_end;
} cpp_vector;

typedef struct cpp_function {
    void *functor[2];
    void *manager;
    void (*invoke)(const struct cpp_function *self, int *row, cpp_vector *entries);
} cpp_function;

typedef struct sparse_rows {
    int64_t *offsets;
    int32_t *indices;
    double *values;
    int64_t capacity;
} sparse_rows;

/* The caller's `operator delete`, which unless it was replaced is free(). */
static void delete_storage(cpp_vector *entries) {
    void (*release)(void *) = NULL;
    if (!qw_library_bind(NULL, "_ZdlPv", (void *)&release)) release = free;
    release(entries->begin);
}

static int append(sparse_rows *rows, int row, const cpp_vector *entries) {
    int64_t next = rows->offsets[row];
    rows->offsets[row + 1] = next + (entries->end - entries->begin);
    if (rows->offsets[row + 1] > rows->capacity) {
        rows->capacity = 2 * rows->offsets[row + 1];
        int32_t *indices = realloc(rows->indices, (size_t)rows->capacity * sizeof *indices);
        if (indices) rows->indices = indices;
        double *values = realloc(rows->values, (size_t)rows->capacity * sizeof *values);
        if (values) rows->values = values;
        if (!indices || !values) return REFUSE("Out of memory at row %d", row);
    }
    for (const cpp_pair *entry = entries->begin; next < rows->offsets[row + 1]; entry++, next++) {
        rows->indices[next] = entry->column;
        rows->values[next] = entry->value;
    }
    return 0;
}

int LGBM_DatasetCreateFromCSRFunc(void *get_row_funptr, int num_rows, int64_t num_col,
                                  const char *params, DatasetHandle reference, DatasetHandle *out) {
    const cpp_function *function = get_row_funptr;
    sparse_rows rows = {0};
    cpp_vector entries = {0};
    int outcome = 0;
    if (!QW_HAS_LIBSTDCXX)
        return REFUSE("A row function cannot be called on " QW_SYSTEM_NAME
                      ": use LGBM_DatasetCreateFromCSR");
    if (!function || !function->manager) return REFUSE("The row function is NULL or empty");
    if (num_rows < 0) return REFUSE("A Dataset cannot have %d rows", num_rows);
    CHECK(ALLOCATE(&rows.offsets, (int64_t)num_rows + 1));
    for (int row = 0; row < num_rows && !outcome; row++) {
        int argument = row;
        entries.end = entries.begin;
        function->invoke(function, &argument, &entries);
        outcome = append(&rows, row, &entries);
    }
    if (!outcome) {
        outcome = LGBM_DatasetCreateFromCSR(
            rows.offsets, C_API_DTYPE_INT64, rows.indices, rows.values, C_API_DTYPE_FLOAT64,
            (int64_t)num_rows + 1, rows.offsets[num_rows], num_col, params, reference, out);
    }
    delete_storage(&entries);
    free(rows.offsets);
    free(rows.indices);
    free(rows.values);
    return outcome;
}
