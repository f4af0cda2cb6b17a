/* Sorts and prefix sums.
 *
 * The sort splits by the most significant bits in which a range's keys differ, so that it leaves
 * main memory after a pass or two and stops as soon as keys are told apart or equal. Threads share
 * the splitting of large ranges, then take the small ones whole. */
#include "backend/cpu/steps.h"

#include "base/log.h"
#include "base/memory.h"

enum {
    MAX_ALONE_ITEMS = 1 << 22, /* so that Ctrl-C is soon heard */
    DIGIT_BITS = 8,
    N_DIGITS = 1 << DIGIT_BITS,
    MAX_INSERTED = 24,
    MIN_PART_ITEMS = 1 << 15,
    MAX_SCAN_PARTS = 64
};

typedef struct items {
    uint64_t *keys;
    uint32_t *values;
} items;

/* The items are in `here`; they are wanted there, or in `there` if `must_move`. */
typedef struct range {
    items here;
    items there;
    int64_t count;
    uint64_t mask;
    bool must_move;
} range;

typedef struct digit {
    int32_t shift;
    uint64_t mask;
} digit;

static items skip(items all, int64_t count) {
    return (items){all.keys + count, all.values ? all.values + count : NULL};
}

static range part_of(range whole, int64_t start, int64_t end) {
    return (range){skip(whole.here, start), skip(whole.there, start), end - start, whole.mask,
                   whole.must_move};
}

static range after_moving(range moved) {
    return (range){moved.there, moved.here, moved.count, moved.mask, !moved.must_move};
}

static void settle(range sorted) {
    if (!sorted.must_move) return;
    const size_t count = (size_t)sorted.count;
    memcpy(sorted.there.keys, sorted.here.keys, count * sizeof(uint64_t));
    if (sorted.here.values && sorted.there.values)
        memcpy(sorted.there.values, sorted.here.values, count * sizeof(uint32_t));
}

static void insert_each(range small) {
    const items to = small.must_move ? small.there : small.here;
    for (int64_t i = 0; i < small.count; i++) {
        const uint64_t key = small.here.keys[i];
        const uint32_t value = small.here.values ? small.here.values[i] : 0;
        int64_t at = i;
        for (; at > 0 && (to.keys[at - 1] & small.mask) > (key & small.mask); at--) {
            to.keys[at] = to.keys[at - 1];
            if (to.values) to.values[at] = to.values[at - 1];
        }
        to.keys[at] = key;
        if (to.values) to.values[at] = value;
    }
}

static uint64_t differing_bits(range part, uint64_t reference) {
    uint64_t bits = 0;
    for (int64_t i = 0; i < part.count; i++) bits |= part.here.keys[i] ^ reference;
    return bits & part.mask;
}

/* No wider than it takes to tell `count` items apart. */
static digit leading_digit(uint64_t differing, int64_t count) {
    const int32_t width = QW_MIN(DIGIT_BITS, 64 - __builtin_clzll((uint64_t)count));
    const int32_t shift = QW_MAX(0, 64 - __builtin_clzll(differing) - width);
    return (digit){shift, differing >> shift};
}

static void count_digits(range part, digit by, uint32_t *counts) {
    memset(counts, 0, (by.mask + 1) * sizeof *counts);
    for (int64_t i = 0; i < part.count; i++) counts[part.here.keys[i] >> by.shift & by.mask]++;
}

static void scatter(range part, digit by, uint32_t *places, items to) {
    for (int64_t i = 0; i < part.count; i++) {
        const uint64_t key = part.here.keys[i];
        const uint32_t place = places[key >> by.shift & by.mask]++;
        to.keys[place] = key;
        if (to.values) to.values[place] = part.here.values[i];
    }
}

/* Turns each part's counts into the places where its items go. */
static void place_digits(uint32_t *counts, int64_t n_parts, digit by) {
    uint32_t place = 0;
    for (uint64_t value = 0; value <= by.mask; value++) {
        for (int64_t part = 0; part < n_parts; part++) {
            const uint32_t count = counts[part * N_DIGITS + value];
            counts[part * N_DIGITS + value] = place;
            place += count;
        }
    }
}

// NOLINTNEXTLINE(misc-no-recursion): each level uses up at least five bits of the keys
static void sort_alone(range whole) {
    if (whole.count <= MAX_INSERTED) {
        insert_each(whole);
        return;
    }
    const uint64_t differing = differing_bits(whole, whole.here.keys[0]);
    if (!differing) {
        settle(whole);
        return;
    }
    const digit by = leading_digit(differing, whole.count);
    uint32_t places[N_DIGITS];
    count_digits(whole, by, places);
    place_digits(places, 1, by);
    scatter(whole, by, places, whole.there);

    /* Neighbouring small buckets are finished by one insertion, which never crosses between them.
     */
    const range moved = after_moving(whole);
    int64_t n_finished = 0;
    for (uint64_t value = 0, start = 0; value <= by.mask; start = places[value++]) {
        if (places[value] - start <= MAX_INSERTED) continue;
        insert_each(part_of(moved, n_finished, (int64_t)start));
        sort_alone(part_of(moved, (int64_t)start, places[value]));
        n_finished = places[value];
    }
    insert_each(part_of(moved, n_finished, whole.count));
}

/* ---- With all threads ----------------------------------------------------------------------- */

typedef struct sorter {
    qw_pool *pool;
    int64_t max_alone;   /* larger ranges are split by all threads */
    uint64_t *differing; /* for each part */
    uint32_t *places;    /* N_DIGITS for each part */
} sorter;

typedef struct split_job {
    const sorter *with;
    range whole;
    int64_t n_parts;
    digit by;
    uint32_t starts[N_DIGITS + 1];
} split_job;

static range own_part(const split_job *job, int64_t part) {
    return part_of(job->whole, qw_part_start(job->whole.count, part, job->n_parts),
                   qw_part_start(job->whole.count, part + 1, job->n_parts));
}

static range bucket(const split_job *job, int64_t value) {
    return part_of(after_moving(job->whole), job->starts[value], job->starts[value + 1]);
}

static void compare_task(void *context, int64_t part, int32_t thread) {
    (void)thread;
    const split_job *job = context;
    job->with->differing[part] = differing_bits(own_part(job, part), job->whole.here.keys[0]);
}

static void count_task(void *context, int64_t part, int32_t thread) {
    (void)thread;
    const split_job *job = context;
    count_digits(own_part(job, part), job->by, job->with->places + part * N_DIGITS);
}

static void scatter_task(void *context, int64_t part, int32_t thread) {
    (void)thread;
    const split_job *job = context;
    scatter(own_part(job, part), job->by, job->with->places + part * N_DIGITS, job->whole.there);
}

static qw_status bucket_task(void *context, int64_t value, int32_t thread, qw_error *err) {
    (void)thread, (void)err;
    const split_job *job = context;
    if (bucket(job, value).count <= job->with->max_alone) sort_alone(bucket(job, value));
    return QW_OK;
}

// NOLINTNEXTLINE(misc-no-recursion): each level uses up eight bits of the keys
static qw_status sort_together(const sorter *with, range whole, qw_error *err) {
    split_job job = {.with = with, .whole = whole, .n_parts = qw_pool_size(with->pool)};
    qw_pool_run(with->pool, job.n_parts, compare_task, &job);
    uint64_t differing = 0;
    for (int64_t part = 0; part < job.n_parts; part++) differing |= with->differing[part];
    if (!differing) {
        settle(whole);
        return QW_OK;
    }
    job.by = leading_digit(differing, whole.count);
    const int64_t n_buckets = (int64_t)job.by.mask + 1;
    qw_pool_run(with->pool, job.n_parts, count_task, &job);
    place_digits(with->places, job.n_parts, job.by);
    memcpy(job.starts, with->places, (size_t)n_buckets * sizeof *job.starts);
    job.starts[n_buckets] = (uint32_t)whole.count;
    qw_pool_run(with->pool, job.n_parts, scatter_task, &job);
    QW_CHECK(
        qw_tasks_run(with->pool, (qw_tasks){n_buckets, bucket_task, &job, QW_SAME_STAGE}, err));
    for (int64_t value = 0; value < n_buckets; value++)
        if (bucket(&job, value).count > with->max_alone)
            QW_CHECK(sort_together(with, bucket(&job, value), err));
    return QW_OK;
}

/* `context` is the first segment. */
static void segment_task(void *context, int64_t segment, int32_t thread) {
    (void)thread;
    const range *first = context;
    sort_alone(part_of(*first, segment * first->count, (segment + 1) * first->count));
}

qw_status qw_cpu_sort(qw_backend *backend, const qw_sort *sort, const qw_sort *spare,
                      qw_error *err) {
    const int64_t n_threads = qw_pool_size(backend->pool);
    const int64_t count = sort->n_items;
    range first = {.here = {sort->keys, sort->values},
                   .there = {spare->keys, spare->values},
                   .count = count,
                   .mask = UINT64_MAX >> (64 - sort->end_bit) & UINT64_MAX << sort->first_bit};
    if ((sort->n_segments >= n_threads && count <= MAX_ALONE_ITEMS) || count <= MIN_PART_ITEMS) {
        qw_pool_run(backend->pool, sort->n_segments, segment_task, &first);
        return QW_OK;
    }
    qw_status status = QW_OK;
    const int64_t fair_share = QW_MAX(MIN_PART_ITEMS, count / (4 * n_threads));
    sorter with = {.pool = backend->pool, .max_alone = QW_MIN(fair_share, MAX_ALONE_ITEMS)};
    QW_TRY(QW_MALLOC(&with.differing, n_threads, err));
    QW_TRY(QW_MALLOC_ALIGNED(&with.places, n_threads * N_DIGITS, err));
    for (int64_t segment = 0; segment < sort->n_segments; segment++)
        QW_TRY(sort_together(&with, part_of(first, segment * count, (segment + 1) * count), err));
done:
    qw_free(with.differing);
    qw_free(with.places);
    return status;
}

/* ---- Prefix sums ---------------------------------------------------------------------------- */

typedef struct scan_job {
    int64_t *values;
    int64_t count;
    int64_t n_parts;
    int64_t before[MAX_SCAN_PARTS]; /* each part */
} scan_job;

static void total_task(void *context, int64_t part, int32_t thread) {
    (void)thread;
    scan_job *job = context;
    const int64_t end = qw_part_start(job->count, part + 1, job->n_parts);
    int64_t total = 0;
    for (int64_t i = qw_part_start(job->count, part, job->n_parts); i < end; i++)
        total += job->values[i];
    job->before[part + 1] = total;
}

static void scan_task(void *context, int64_t part, int32_t thread) {
    (void)thread;
    const scan_job *job = context;
    const int64_t end = qw_part_start(job->count, part + 1, job->n_parts);
    int64_t total = job->before[part];
    for (int64_t i = qw_part_start(job->count, part, job->n_parts); i < end; i++) {
        const int64_t value = job->values[i];
        job->values[i] = total;
        total += value;
    }
}

qw_status qw_cpu_scan(qw_backend *backend, int64_t *values, int64_t count, qw_error *err) {
    (void)err;
    const int64_t max_parts = QW_MIN(qw_pool_size(backend->pool), MAX_SCAN_PARTS);
    scan_job job = {.count = count,
                    .n_parts = QW_MIN(max_parts, qw_divide_up(count, MIN_PART_ITEMS))};
    job.values = values;
    qw_pool_run(backend->pool, job.n_parts - 1, total_task, &job);
    for (int64_t part = 1; part < job.n_parts; part++) job.before[part] += job.before[part - 1];
    qw_pool_run(backend->pool, job.n_parts, scan_task, &job);
    return QW_OK;
}
