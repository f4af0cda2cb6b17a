/* Packing, counting and recoding arrays, on the host and on a GPU. */
#include <math.h>

#include "base/memory.h"
#include "check.h"

typedef struct room {
    qw_place place;
    void *blocks[4];
    int32_t count;
} room;

static void *put(room *self, const void *host, size_t size_bytes) {
    void **block = &self->blocks[self->count++];
    if (self->place.on_gpu)
        CHECK_OK(qw_gpu_allocate(0, size_bytes, block, ERR));
    else
        CHECK_OK(qw_alloc_aligned((void *)block, size_bytes, 1, ERR));
    CHECK_OK(qw_gpu_copy(*block, &self->place, host, NULL, size_bytes, ERR));
    return *block;
}

static void clear(room *self) {
    while (self->count > 0) {
        void *block = self->blocks[--self->count];
        if (self->place.on_gpu)
            qw_gpu_free(0, block);
        else
            qw_free(block);
    }
}

static void check_packing(room *self) {
    const int16_t values[] = {1, 2, 3, 4, 5, 6};
    int32_t found[6] = {0};
    const qw_table backward = {.n_rows = 2,
                               .n_columns = 3,
                               .place = self->place,
                               .values = (int16_t *)put(self, values, sizeof values) + 2,
                               .dtype = QW_INT16,
                               .row_stride_bytes = 6,
                               .column_stride_bytes = -2};
    void *out = put(self, found, sizeof found);
    const int32_t expected[2][6] = {{3, 2, 1, 6, 5, 4}, {3, 6, 2, 5, 1, 4}};
    for (int32_t by_column = 0; by_column < 2; by_column++) {
        CHECK_OK(qw_table_pack(&backward, by_column, QW_INT32, out, ERR));
        CHECK_OK(qw_gpu_copy(found, NULL, out, &self->place, sizeof found, ERR));
        for (int32_t i = 0; i < 6; i++) CHECK_INT(found[i], expected[by_column][i]);
    }
    CHECK_INT(qw_table_pack(&backward, false, QW_INT8, out, NULL), QW_ERROR_ARGUMENT);
    CHECK_INT(qw_table_pack(&backward, false, QW_INT32, NULL, NULL), QW_ERROR_ARGUMENT);
    clear(self);
}

static void check_distinct(room *self, const qw_array *array) {
    qw_distinct found;
    CHECK_OK(qw_array_distinct(array, 4, &found, ERR));
    CHECK_INT(found.count, 4);
    CHECK(found.values[0] == -INFINITY && found.values[1] == 0 && found.values[2] == 2.5);
    CHECK(isnan(found.values[3]));
    for (int32_t i = 0; i < 4; i++) CHECK_INT(found.counts[i], i ? 2 : 1);
    qw_free(found.values);
    qw_free(found.counts);
    for (int32_t most = 0; most < 4; most++) {
        CHECK_OK(qw_array_distinct(array, most, &found, ERR));
        CHECK(found.count == most + 1 && !found.values && !found.counts);
    }
    const qw_array zeros = {array->data, QW_FLOAT32, 2, self->place};
    CHECK_OK(qw_array_distinct(&zeros, 1, &found, ERR));
    CHECK(found.count == 1 && found.values[0] == 0 && found.counts[0] == 2);
    qw_free(found.values);
    qw_free(found.counts);
}

static void check_recoding(room *self, const qw_array *array) {
    const int8_t scales[] = {1, 2, 3, 4, 5, 6, 7};
    double found[7] = {0};
    qw_array factors = {put(self, scales, sizeof scales), QW_INT8, 7, self->place};
    qw_recoding recoding = {(double[]){0, 1, 2.5}, (double[]){10, 20, 30}, 3, &factors};
    void *out = put(self, found, sizeof found);
    CHECK_OK(qw_array_recode(array, &recoding, QW_FLOAT64, out, ERR));
    CHECK_OK(qw_gpu_copy(found, NULL, out, &self->place, sizeof found, ERR));
    CHECK(found[0] == 10 && found[1] == 20 && found[2] == 90 && found[6] == 210);
    CHECK(isnan(found[3]) && isnan(found[4]) && isnan(found[5]));
    factors.length = 6;
    CHECK_INT(qw_array_recode(array, &recoding, QW_FLOAT64, out, NULL), QW_ERROR_ARGUMENT);
    recoding = (qw_recoding){(double[]){1, 1}, (double[]){0, 0}, 2, NULL};
    CHECK_INT(qw_array_recode(array, &recoding, QW_FLOAT64, out, NULL), QW_ERROR_ARGUMENT);
}

static void check_all(qw_place place) {
    room self = {.place = place};
    check_packing(&self);
    const float values[] = {0, -0.0F, 2.5F, NAN, -INFINITY, -NAN, 2.5F};
    const qw_array array = {put(&self, values, sizeof values), QW_FLOAT32, 7, place};
    check_distinct(&self, &array);
    check_recoding(&self, &array);
    clear(&self);
}

TEST(arrays_on_the_host) {
    check_all((qw_place){0});
}

TEST(arrays_on_a_gpu) {
    check_needs_gpu();
    check_all((qw_place){.on_gpu = true});
}
