/* The column-major copy of the codes, from which routing reads less and trees pack their columns.
 */
#include "backend/cuda/grow_args.h"
#include "backend/cuda/kernels/device.cuh"

/* Transposes a square of 4 x 4 bytes. */
QW_INLINE void transpose(uint32_t *a, uint32_t *b, uint32_t *c, uint32_t *d) {
    const uint32_t ab_low = qw_byte_perm(*a, *b, 0x5140);
    const uint32_t ab_high = qw_byte_perm(*a, *b, 0x7362);
    const uint32_t cd_low = qw_byte_perm(*c, *d, 0x5140);
    const uint32_t cd_high = qw_byte_perm(*c, *d, 0x7362);
    *a = qw_byte_perm(ab_low, cd_low, 0x5410);
    *b = qw_byte_perm(ab_low, cd_low, 0x7632);
    *c = qw_byte_perm(ab_high, cd_high, 0x5410);
    *d = qw_byte_perm(ab_high, cd_high, 0x7632);
}

/* From 4 rows of 16 columns to 16 columns of 4 rows, or back; column c is the word of row c % 4
 * that holds it. */
QW_INLINE void transpose_rows(uint4 *rows) {
    transpose(&rows[0].x, &rows[1].x, &rows[2].x, &rows[3].x);
    transpose(&rows[0].y, &rows[1].y, &rows[2].y, &rows[3].y);
    transpose(&rows[0].z, &rows[1].z, &rows[2].z, &rows[3].z);
    transpose(&rows[0].w, &rows[1].w, &rows[2].w, &rows[3].w);
}

/* 4 rows by 16 columns. Neighbouring threads take the two halves of a slab, so that together they
 * read and write whole sectors. */
typedef struct patch {
    int64_t row;
    int32_t column;
} patch;

QW_INLINE patch patch_of(const qw_columns_args *args, int64_t item) {
    const int64_t n_quads = args->column_bytes / QW_COLUMN_ROWS;
    const int32_t slab = (int32_t)(item / 2 / n_quads);
    const patch at = {(item / 2 - slab * n_quads) * QW_COLUMN_ROWS,
                      slab * QW_SLAB_COLUMNS + (int32_t)(item % 2) * QW_NARROW_SLAB_COLUMNS};
    return at;
}

QW_INLINE uint8_t *slab_row(const qw_columns_args *args, patch at, int32_t row) {
    return args->slabs + qw_code_offset(args->n_rows, args->n_columns, at.column, at.row + row);
}

QW_INLINE uint32_t *column_word(const qw_columns_args *args, patch at, int32_t column) {
    return (uint32_t *)(args->columns + column * args->column_bytes + at.row);
}

QW_INLINE void store_word(const qw_columns_args *args, patch at, int32_t offset, uint32_t word) {
    if (at.column + offset < args->n_unpadded) *column_word(args, at, at.column + offset) = word;
}

/* Makes the column-major copy. Mapping: thread = patch. Traffic: each code once in and once out. */
QW_KERNEL(qw_unpack_columns, qw_columns_args, QW_COLUMN_THREADS, 0) {
    QW_FOR_EACH(item, qw_columns_n_patches(&args)) {
        const patch at = patch_of(&args, item);
        if (at.column >= args.n_columns) continue;
        uint4 rows[QW_COLUMN_ROWS];
        QW_UNROLL
        for (int32_t i = 0; i < QW_COLUMN_ROWS; i++)
            rows[i] = at.row + i < args.n_rows ? *(const uint4 *)slab_row(&args, at, i)
                                               : make_uint4(0, 0, 0, 0);
        transpose_rows(rows);
        QW_UNROLL
        for (int32_t i = 0; i < QW_COLUMN_ROWS; i++) {
            store_word(&args, at, i, rows[i].x);
            store_word(&args, at, i + 4, rows[i].y);
            store_word(&args, at, i + 8, rows[i].z);
            store_word(&args, at, i + 12, rows[i].w);
        }
    }
}

QW_INLINE uint32_t source_word(const qw_columns_args *args, patch at, int32_t offset) {
    const int32_t source = offset < args->n_columns ? args->sources[at.column + offset] : -1;
    return source < 0 ? 0 : qw_load_constant(column_word(args, at, source));
}

/* Makes slabs of the columns that a tree uses. Mapping and traffic as above. */
QW_KERNEL(qw_pack_columns, qw_columns_args, QW_COLUMN_THREADS, 0) {
    QW_FOR_EACH(item, qw_columns_n_patches(&args)) {
        const patch at = patch_of(&args, item);
        if (at.column >= args.n_columns) continue;
        uint4 rows[QW_COLUMN_ROWS];
        QW_UNROLL
        for (int32_t i = 0; i < QW_COLUMN_ROWS; i++)
            rows[i] = make_uint4(source_word(&args, at, i), source_word(&args, at, i + 4),
                                 source_word(&args, at, i + 8), source_word(&args, at, i + 12));
        transpose_rows(rows);
        QW_UNROLL
        for (int32_t i = 0; i < QW_COLUMN_ROWS; i++) {
            if (at.row + i >= args.n_rows) continue;
            if (args.n_columns == QW_SLIM_COLUMNS)
                *(uint2 *)slab_row(&args, at, i) = make_uint2(rows[i].x, rows[i].y);
            else
                *(uint4 *)slab_row(&args, at, i) = rows[i];
        }
    }
}
