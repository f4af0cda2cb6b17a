/* Checking and reading tables, and the names and levels of a schema. */
#include "input/table.h"

#include "base/memory.h"
#include "base/pick.h"
#include "check.h"
#include "input/arrow.h"
#include "input/match.h"

enum { MAX_VALUES = 16 };

/* Without a schema, as the features of one that has no names or levels. */
static qw_status open_matched(qw_source *source, const qw_table *table, const qw_schema *schema,
                              qw_error *err) {
    qw_schema *plain = NULL;
    *source = (qw_source){0};
    QW_CHECK(qw_table_check(table, err));
    QW_CHECK(qw_schema_create(table->n_columns, NULL, &plain, err));
    const qw_match match = {&(qw_match_target){.schema = schema ? schema : plain}, table, NULL};
    qw_status status = qw_source_match(source, &match, NULL, err);
    if (status == QW_OK) status = qw_source_check(source, &match, NULL, err);
    if (status != QW_OK) qw_source_close(source);
    qw_schema_free(plain);
    return status;
}

static void check_reads(const qw_table *table, const qw_schema *schema, const double *expected) {
    qw_source source;
    double values[MAX_VALUES] = {0};
    qw_entry entries[MAX_VALUES];
    CHECK_OK(open_matched(&source, table, schema, ERR));
    for (int64_t row = 0; row < table->n_rows; row++)
        for (int32_t i = qw_source_entries(&source, row, entries); i-- > 0;)
            values[row * table->n_columns + entries[i].column] = entries[i].value;
    qw_source_close(&source);
    for (int64_t i = 0; i < table->n_rows * table->n_columns; i++)
        CHECK_THAT(values[i] == expected[i] || (isnan(values[i]) && isnan(expected[i])),
                   "value %d is %g, not %g", (int)i, values[i], expected[i]);
}

static void check_refused(const qw_table *table, const qw_schema *schema, const char *fragment) {
    qw_source source;
    CHECK_FAILS(open_matched(&source, table, schema, ERR), QW_ERROR_ARGUMENT, fragment);
}

TEST(names_become_plain_and_distinct) {
    const char *names[] = {"size, m", "a[0]:b", "цена", "p\\q", "x\ny", "a b", "a_b", "a_b", ""};
    const char *plain[] = {"size__m", "a_0__b", "цена",  "p_q",     "x_y",
                           "a_b_5",   "a_b",    "a_b_7", "Column_8"};
    qw_schema *schema = NULL;
    CHECK_OK(qw_schema_create(QW_COUNT_OF(names), names, &schema, ERR));
    for (size_t i = 0; i < QW_COUNT_OF(names); i++) {
        CHECK_TEXT(schema->names[i], names[i]);
        CHECK_TEXT(schema->plain_names[i], plain[i]);
    }
    qw_schema_free(schema);
}

TEST(unaligned_halves_and_wide_integers) {
    static const uint8_t halves[] = {0, 0x00, 0x3C, 0x01, 0x80, 0xFF, 0x7B, 0x00, 0xFC, 0x00, 0x7E};
    qw_table table = {QW_TABLE_DENSE,       5, 1, .values = halves + 1, .dtype = QW_FLOAT16,
                      .row_stride_bytes = 2};
    check_reads(&table, NULL, (double[]){1, -0x1p-24, 65504, -INFINITY, NAN});
    table = (qw_table){QW_TABLE_DENSE,
                       1,
                       2,
                       .values = (uint64_t[]){1700000001, UINT64_MAX},
                       .dtype = QW_UINT64,
                       .column_stride_bytes = 8};
    check_reads(&table, NULL, (double[]){1700000001, 0x1p64});
}

TEST(sparse_tables) {
    qw_table table = {QW_TABLE_CSR,
                      3,
                      3,
                      .values = (float[]){9, 0.1F, 5, 0.2F, 7},
                      .offsets = (int64_t[]){1, 4, 4, 5},
                      .indices = (int32_t[]){99, 2, 0, 2, 1},
                      .offset_dtype = QW_INT64,
                      .index_dtype = QW_INT32,
                      .n_values = 5};
    const double sum = 0.1F + 0.2F;
    check_reads(&table, NULL, (double[]){5, 0, sum, 0, 0, 0, 0, 7, 0});
    table.kind = QW_TABLE_CSC;
    check_reads(&table, NULL, (double[]){5, 0, 0, 0, 0, 7, sum, 0, 0});
    table.offsets = (int64_t[]){0, 4, 4, 5};
    check_refused(&table, NULL, "value 0 of the sparse matrix has an index outside [0, 3)");
    table.offsets = (int64_t[]){1, 4, 3, 5};
    check_refused(&table, NULL, "offsets 1 and 2");
    table.offsets = (int64_t[]){1, 4, 4, 6};
    check_refused(&table, NULL, "offsets 2 and 3");
    table.index_dtype = QW_INT16;
    check_refused(&table, NULL, "int32 or int64");
}

TEST(levels_match_by_value) {
    qw_schema *schema = NULL;
    CHECK_OK(qw_schema_create(2, (const char *[]){"a", "b"}, &schema, ERR));
    const qw_levels known = {(const char *[]){"30", "-010", "7"}, 3, QW_LEVEL_INTEGER, false};
    const qw_levels given = {(const char *[]){"7.0", "3e1", "7.5"}, 3, QW_LEVEL_REAL, false};
    qw_column columns[] = {
        {.data = (int8_t[]){0, 1, 2, -1}, .dtype = QW_INT8, .stride_bytes = 1, .levels = &given},
        {.data = (float[]){-10, 7, 8, 30},
         .dtype = QW_FLOAT32,
         .stride_bytes = 4,
         .missing = (uint8_t[]){0, 0, 0, 1}}};
    const qw_table table = {QW_TABLE_COLUMNS, 4, 2, .columns = columns};
    check_reads(&table, schema, (double[]){7, -10, 30, 7, 7.5, 8, NAN, NAN});
    CHECK_OK(qw_schema_set_levels(schema, 1, &known, ERR));
    check_reads(&table, schema, (double[]){7, 1, 30, 2, 7.5, NAN, NAN, NAN});
    CHECK_OK(qw_schema_set_levels(schema, 0, &known, ERR));
    check_reads(&table, schema, (double[]){2, 1, 0, 2, NAN, NAN, NAN, NAN});
    columns[0].data = (int8_t[]){0, 1, 3, 0};
    check_refused(&table, schema, "Column 0 (a): Row 2: It has the code 3, but there are 3 levels");
    const qw_levels twice = {(const char *[]){"1", "1.0"}, 2, QW_LEVEL_REAL, false};
    CHECK_FAILS(qw_schema_set_levels(schema, 0, &twice, ERR), QW_ERROR_ARGUMENT, "listed twice");
    qw_schema_free(schema);
}

TEST(a_matrix_holds_codes_from_its_first_code) {
    qw_schema *schema = NULL;
    CHECK_OK(qw_schema_create(2, NULL, &schema, ERR));
    const qw_levels apart = {(const char *[]){"4", "6", "8"}, 3, QW_LEVEL_TEXT, false};
    CHECK_OK(qw_schema_set_levels(schema, 0, &apart, ERR));
    const double values[] = {1, 1, 3, 0, 6, 6, 0, 2};
    qw_table dense = {QW_TABLE_DENSE, 4, 2, .values = values, QW_FLOAT64, 16, 8};
    qw_table sparse = {QW_TABLE_CSR,
                       4,
                       2,
                       .values = (double[]){1, 1, 3, 6, 6, 2},
                       QW_FLOAT64,
                       .offsets = (int32_t[]){0, 2, 3, 5, 6},
                       (int32_t[]){0, 1, 0, 0, 1, 1},
                       QW_INT32,
                       QW_INT32,
                       6};
    for (qw_table *table = &dense; table; table = table == &dense ? &sparse : NULL) {
        check_reads(table, schema, (double[]){1, 1, NAN, 0, 1, 6, 0, 2});
        table->first_code = 1;
        check_reads(table, schema, (double[]){0, 1, 2, 0, 1, 6, NAN, 2});
    }
    const qw_levels overlapping = {(const char *[]){"3", "6", "8"}, 3, QW_LEVEL_TEXT, false};
    CHECK_OK(qw_schema_set_levels(schema, 0, &overlapping, ERR));
    check_refused(&dense, schema, "Column 0: Row 2: 6 is one of its levels");
    check_refused(&sparse, schema, "Column 0: Row 2: 6 is one of its levels");
    qw_schema_free(schema);
}

/* A batch of one column whose rows start at item 1 + 1. */
typedef struct arrow_batch {
    struct ArrowSchema schema, field, *fields;
    struct ArrowArray batch, array, *arrays;
    const void *buffers[3];
} arrow_batch;

static qw_table arrow_table(arrow_batch *self, const char *format, const void *data) {
    static const uint8_t valid = 0x17;
    *self = (arrow_batch){.schema = {"+s", .n_children = 1, .children = &self->fields},
                          .field = {.format = format, .name = "price"},
                          .fields = &self->field,
                          .batch = {3, .offset = 1, .n_children = 1, .children = &self->arrays},
                          .array = {4, 1, 1, 2, .buffers = self->buffers},
                          .arrays = &self->array,
                          .buffers = {&valid, data}};
    return (qw_table){QW_TABLE_ARROW, 3, 1, .schema = &self->schema, .batch = &self->batch};
}

TEST(arrow_columns) {
    arrow_batch batch;
    qw_table table = arrow_table(&batch, "S", (uint16_t[]){0, 1, 2, 3, 65535});
    check_reads(&table, NULL, (double[]){2, NAN, 65535});
    table = arrow_table(&batch, "b", (uint8_t[]){0x0C});
    check_reads(&table, NULL, (double[]){1, NAN, 0});
    table = arrow_table(&batch, "n", NULL);
    check_reads(&table, NULL, (double[]){NAN, NAN, NAN});
    table = arrow_table(&batch, "d:30,2", (int64_t[]){0, 0, 0, 0, -1234, -1, 0, 0, 0, 25});
    check_reads(&table, NULL, (double[]){-12.34, NAN, 0x1p62});
}

TEST(arrow_columns_that_cannot_be_used) {
    arrow_batch batch;
    const int32_t zeros[8] = {0};
    qw_table table = arrow_table(&batch, "tdD", zeros);
    check_refused(&table, NULL, "Column 0 (price): Row 0: It holds dates or times");
    table = arrow_table(&batch, "tiM", zeros);
    check_refused(&table, NULL, "Column 0 (price): It holds calendar intervals");
    table = arrow_table(&batch, "u", zeros);
    check_refused(&table, NULL, "malformed");
    batch.array.n_buffers = 3;
    batch.buffers[1] = (int32_t[]){0, 1, 2, 3, 4, 5};
    batch.buffers[2] = "abcde";
    check_refused(&table, NULL, "Row 0: \"c\" is not a number");
    batch.array.length = 3;
    check_refused(&table, NULL, "shorter than the batch");
    table.n_rows = 2;
    check_refused(&table, NULL, "is 3 x 1");
}

/* Floyd's method as it is usually told, with the draws for few items. */
static void pick_plainly(qw_lcg lcg, int64_t n, int64_t k, bool *is_taken) {
    memset(is_taken, 0, (size_t)n);
    for (int64_t last = n - k; last < n; last++) {
        const uint32_t state = qw_lcg_next(&lcg);
        const uint32_t draw = (last % 2 ? (uint32_t)qw_random_bits(state, 0) : state) & 0x7FFFFFFF;
        const int64_t item = draw % (last + 1);
        is_taken[is_taken[item] ? last : item] = true;
    }
}

TEST(dense_and_sparse_picks_follow_one_method) {
    enum { K = 2000, MOST = 300 * K };
    static bool is_taken[MOST];
    int64_t rows[K];
    for (int64_t n = 12 * K + 1; n <= MOST; n += 95999) {
        pick_plainly((qw_lcg){7}, n, K, is_taken);
        CHECK_OK(qw_pick(&(qw_lcg){7}, n, K, rows, ERR));
        for (int32_t i = 0; i < K; i++)
            CHECK(is_taken[rows[i]] && (i == 0 || rows[i - 1] < rows[i]));
    }
}

TEST(picks_reach_past_two_billion_rows) {
    int64_t rows[1000];
    qw_lcg lcg = {1};
    CHECK_OK(qw_pick(&lcg, 10000000000, 1000, rows, ERR));
    for (int32_t i = 1; i < 1000; i++) CHECK(rows[i - 1] < rows[i]);
    CHECK_NEAR((double)rows[500], 5e9, 5e8);
    CHECK(rows[999] < 10000000000);
}
