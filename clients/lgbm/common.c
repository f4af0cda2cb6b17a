/* LightGBM's conventions for errors, messages, strings and matrices, and its global calls. */
#include <stdarg.h>
#include <stdio.h>

#include "adapter.h"

static _Thread_local qw_error error_of_library;
static _Thread_local char last_error[512] = "Everything is fine";
static _Thread_local void (*log_callback)(const char *);
static _Thread_local int verbosity = 1;

/* Callers decode the text, so it must not end inside a character. */
void record_failure(const char *pattern, ...) {
    char message[sizeof(qw_error)];
    va_list arguments;
    va_start(arguments, pattern);
    (void)vsnprintf(message, sizeof message, pattern, arguments);
    va_end(arguments);
    size_t length = strnlen(message, sizeof last_error - 1);
    while (length > 0 && (message[length] & 0xC0) == 0x80) length--;
    memcpy(last_error, message, length);
    last_error[length] = '\0';
    (void)fprintf(stderr, "[LightGBM] [Fatal] %s\n", message);
}

const char *LGBM_GetLastError(void) {
    return last_error;
}

static void on_message(void *context, qw_log_level level, const char *message) {
    static const char *const prefixes[] = {"[LightGBM] [Warning] ", "[LightGBM] [Info] ",
                                           "[LightGBM] [Debug] "};
    (void)context;
    if (log_callback) {
        log_callback(prefixes[level]);
        log_callback(message);
        log_callback("\n");
    } else {
        (void)printf("%s%s\n", prefixes[level], message);
        (void)fflush(stdout);
    }
}

qw_error *begin_call(void) {
    qw_set_thread_log_callback(on_message, NULL);
    return &error_of_library;
}

const char *end_call(void) {
    qw_set_thread_log_callback(NULL, NULL);
    return error_of_library.message;
}

int LGBM_RegisterLogCallback(void (*callback)(const char *)) {
    log_callback = callback;
    return 0;
}

int allocate_bytes(void *out, int64_t count, size_t size_bytes) {
    void *memory = count < 0 ? NULL : calloc(count > 0 ? (size_t)count : 1, size_bytes);
    memcpy(out, (const void *)&memory, sizeof memory);
    if (memory) return 0;
    return REFUSE("Could not allocate %lld items of %zu bytes", (long long)count, size_bytes);
}

/* ---- Parameters and strings ----------------------------------------------------------------- */

int integer_parameter(const char *params, const char *name, bool always, int *out) {
    char *value;
    bool is_given;
    CHECK(result(qw_params_value(params, name, &value, &is_given, ERR)));
    if (always || is_given) *out = (int)strtol(value, NULL, 10);
    qw_free(value);
    return 0;
}

int note_verbosity(const char *params) {
    if (!params || !strstr(params, "verbos")) return 0;
    return integer_parameter(params, "verbosity", false, &verbosity);
}

int with_verbosity(const char *params, char **out) {
    if (!params) params = "";
    CHECK(note_verbosity(params));
    const size_t size_bytes = strlen(params) + 32;
    CHECK(ALLOCATE(out, (int64_t)size_bytes));
    (void)snprintf(*out, size_bytes, "%s verbose=%d", params, verbosity);
    return 0;
}

int give_text(char *text, int64_t buffer_len, int64_t *out_len, char *out_str) {
    *out_len = (int64_t)strlen(text) + 1;
    if (out_str && *out_len <= buffer_len) memcpy(out_str, text, (size_t)*out_len);
    qw_free(text);
    return 0;
}

int start_names(const name_buffers *names, int count) {
    NEED(names->count, names->longest);
    if (names->n_buffers > 0) NEED((const void *)names->buffers);
    *names->count = count;
    *names->longest = 0;
    return 0;
}

void give_name(const name_buffers *names, int index, const char *name) {
    if (strlen(name) >= *names->longest) *names->longest = strlen(name) + 1;
    if (index < names->n_buffers && names->buffers[index]) {
        (void)snprintf(names->buffers[index], names->buffer_len, "%s", name);
    }
}

/* Counts what it is given, and keeps it if there is a buffer. */
static void put(const char *text, size_t length, char *buffer, int64_t *size) {
    if (buffer) memcpy(buffer + *size, text, length);
    *size += (int64_t)length;
}

static int64_t write_aliases(char *buffer) {
    int64_t size = 0;
    qw_param_info info;
    for (int32_t i = 0; qw_param_describe(i, &info); i++) {
        put(i == 0 ? "{\"" : ",\"", 2, buffer, &size);
        put(info.name, strlen(info.name), buffer, &size);
        put("\": [", 4, buffer, &size);
        for (const char *alias = info.aliases; *alias;) {
            const size_t length = strcspn(alias, ",");
            const bool is_last = alias[length] == '\0';
            put("\"", 1, buffer, &size);
            put(alias, length, buffer, &size);
            put("\",", is_last ? 1 : 2, buffer, &size);
            alias += length + !is_last;
        }
        put("]\n", 2, buffer, &size);
    }
    put("}", 2, buffer, &size);
    return size;
}

int LGBM_DumpParamAliases(int64_t buffer_len, int64_t *out_len, char *out_str) {
    NEED(out_len);
    *out_len = write_aliases(NULL);
    if (*out_len <= buffer_len) write_aliases(out_str);
    return 0;
}

int LGBM_SetMaxThreads(int num_threads) {
    qw_set_max_threads(num_threads > 0 ? num_threads : 0);
    return 0;
}

int LGBM_GetMaxThreads(int *out) {
    NEED(out);
    *out = qw_max_threads() > 0 ? qw_max_threads() : -1;
    return 0;
}

/* ---- Matrices ------------------------------------------------------------------------------- */

static int value_dtype(int data_type, qw_dtype *out) {
    *out = data_type == C_API_DTYPE_FLOAT32 ? QW_FLOAT32 : QW_FLOAT64;
    if (data_type == C_API_DTYPE_FLOAT32 || data_type == C_API_DTYPE_FLOAT64) return 0;
    return REFUSE("Values must be float32 (0) or float64 (1), but the type is %d", data_type);
}

int dense_table(const void *data, int data_type, int32_t n_rows, int32_t n_columns,
                bool is_row_major, qw_table *out) {
    const int64_t size_bytes = data_type == C_API_DTYPE_FLOAT32 ? 4 : 8;
    *out = (qw_table){
        .kind = QW_TABLE_DENSE,
        .n_rows = n_rows,
        .n_columns = n_columns,
        .values = data,
        .row_stride_bytes = size_bytes * (is_row_major ? n_columns : 1),
        .column_stride_bytes = size_bytes * (is_row_major ? 1 : n_rows),
    };
    return value_dtype(data_type, &out->dtype);
}

int sparse_table(qw_table_kind kind, sparse_input input, qw_table *out) {
    const int64_t n_columns = kind == QW_TABLE_CSR ? input.n_across : input.n_offsets - 1;
    if (input.n_offsets < 1 || n_columns < 0 || n_columns >= INT32_MAX) {
        return REFUSE("A sparse matrix cannot have %lld offsets and %lld columns",
                      (long long)input.n_offsets, (long long)n_columns);
    }
    if (input.offset_type != C_API_DTYPE_INT32 && input.offset_type != C_API_DTYPE_INT64) {
        return REFUSE("Offsets must be int32 (2) or int64 (3), but the type is %d",
                      input.offset_type);
    }
    *out = (qw_table){
        .kind = kind,
        .n_rows = kind == QW_TABLE_CSR ? input.n_offsets - 1 : input.n_across,
        .n_columns = (int32_t)n_columns,
        .values = input.values,
        .offsets = input.offsets,
        .indices = input.indices,
        .offset_dtype = input.offset_type == C_API_DTYPE_INT32 ? QW_INT32 : QW_INT64,
        .index_dtype = QW_INT32,
        .n_values = input.n_values,
    };
    return value_dtype(input.value_type, &out->dtype);
}
