/* Views of R's values as the library's, valid until the routine returns, and text on its way back.
 */
#include <string.h>

#include "bridge.h"

const char *qwr_text(SEXP string) {
    return Rf_translateCharUTF8(STRING_ELT(string, 0));
}

const char *qwr_path(SEXP string) {
    return Rf_translateChar(STRING_ELT(string, 0));
}

const char *const *qwr_texts(SEXP strings) {
    if (Rf_isNull(strings)) return NULL;
    const char **texts = (const char **)R_alloc((size_t)XLENGTH(strings) + 1, sizeof *texts);
    for (R_xlen_t i = 0; i < XLENGTH(strings); i++)
        texts[i] = Rf_translateCharUTF8(STRING_ELT(strings, i));
    return texts;
}

SEXP qwr_utf8(const char *text) {
    return Rf_mkCharCE(text ? text : "", CE_UTF8);
}

SEXP qwr_take_text(SEXP memory) {
    SEXP text = PROTECT(Rf_ScalarString(qwr_utf8(qwr_object(memory, QWR_MEMORY))));
    qwr_release(memory);
    UNPROTECT(1);
    return text;
}

qw_array qwr_array(SEXP numbers) {
    if (Rf_isNull(numbers)) return (qw_array){.dtype = QW_FLOAT64};
    if (TYPEOF(numbers) == INTSXP)
        return (qw_array){
            .data = INTEGER_RO(numbers), .dtype = QW_INT32, .length = XLENGTH(numbers)};
    return (qw_array){.data = REAL_RO(numbers), .dtype = QW_FLOAT64, .length = XLENGTH(numbers)};
}

qw_rounds qwr_rounds(SEXP first_and_count) {
    return (qw_rounds){INTEGER(first_and_count)[0], INTEGER(first_and_count)[1]};
}

/* The package bit64 keeps its integers in the bytes of doubles, and the least of them is NA. */
static int64_t int64_at(SEXP values, R_xlen_t i) {
    int64_t value;
    memcpy(&value, REAL_RO(values) + i, sizeof value);
    return value;
}

SEXP qwr_int64_as_double(SEXP values) {
    SEXP out = Rf_allocVector(REALSXP, XLENGTH(values));
    for (R_xlen_t i = 0; i < XLENGTH(values); i++)
        REAL(out)[i] = int64_at(values, i) == INT64_MIN ? NA_REAL : (double)int64_at(values, i);
    return out;
}

static const uint8_t *missing_integers(SEXP values) {
    const R_xlen_t count = XLENGTH(values);
    const int *narrow = TYPEOF(values) == INTSXP ? INTEGER_RO(values) : NULL;
    uint8_t *missing = (uint8_t *)R_alloc((size_t)count + 1, 1);
    for (R_xlen_t i = 0; i < count; i++)
        missing[i] = narrow ? narrow[i] == NA_INTEGER : int64_at(values, i) == INT64_MIN;
    return missing;
}

/* Doubles, whose NA is a NaN; integers; codes from 0 with levels, whose NA is negative; or NULL for
 * a column that is not read. */
static qw_column column_of(SEXP values) {
    static const qw_column_kind kinds[] = {QW_COLUMN_PLAIN, QW_COLUMN_TEXT, QW_COLUMN_BOOLEAN,
                                           QW_COLUMN_TIME, QW_COLUMN_DURATION};
    if (Rf_isNull(values)) return (qw_column){0};
    const qw_array array = qwr_array(values);
    qw_column column = {.data = array.data, .dtype = array.dtype};
    column.stride_bytes = array.dtype == QW_INT32 ? sizeof(int) : sizeof(double);
    SEXP kind = Rf_getAttrib(values, Rf_install("kind"));
    if (!Rf_isNull(kind)) column.kind = kinds[Rf_asInteger(kind)];
    if (Rf_inherits(values, "integer64")) column.dtype = QW_INT64;
    if (column.dtype == QW_FLOAT64) return column;
    SEXP names = Rf_getAttrib(values, R_LevelsSymbol);
    if (Rf_isNull(names)) {
        column.missing = missing_integers(values);
        return column;
    }
    qw_levels *levels = (qw_levels *)R_alloc(1, sizeof *levels);
    *levels = (qw_levels){.values = qwr_texts(names), .count = Rf_length(names)};
    levels->ordered = Rf_asLogical(Rf_getAttrib(values, Rf_install("ordered"))) == TRUE;
    column.levels = levels;
    return column;
}

/* The members of the list that as_table() makes. */
enum { SHAPE, NAMES, KIND, VALUES, OFFSETS, INDICES };

qw_table qwr_table(SEXP list) {
    SEXP values = VECTOR_ELT(list, VALUES);
    qw_table table = {.kind = (qw_table_kind)Rf_asInteger(VECTOR_ELT(list, KIND)),
                      .n_rows = INTEGER(VECTOR_ELT(list, SHAPE))[0],
                      .n_columns = INTEGER(VECTOR_ELT(list, SHAPE))[1],
                      .dtype = QW_FLOAT64,
                      .names = qwr_texts(VECTOR_ELT(list, NAMES)),
                      .first_code = 1};
    if (table.kind == QW_TABLE_COLUMNS) {
        qw_column *columns = (qw_column *)R_alloc((size_t)table.n_columns + 1, sizeof *columns);
        for (int32_t i = 0; i < table.n_columns; i++) columns[i] = column_of(VECTOR_ELT(values, i));
        table.columns = columns;
        return table;
    }
    table.values = REAL_RO(values);
    if (table.kind == QW_TABLE_DENSE) {
        table.row_stride_bytes = sizeof(double);
        table.column_stride_bytes = table.n_rows * table.row_stride_bytes;
        return table;
    }
    table.offsets = INTEGER_RO(VECTOR_ELT(list, OFFSETS));
    table.indices = INTEGER_RO(VECTOR_ELT(list, INDICES));
    table.offset_dtype = table.index_dtype = QW_INT32;
    table.n_values = XLENGTH(values);
    return table;
}
