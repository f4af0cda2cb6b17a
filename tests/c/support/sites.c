#include "sites.h"

#include <stdlib.h>

#include "base/memory.h"
#include "check.h"

static qw_team *teams[N_SITES];
static site_members members[N_SITES];
static void **blocks;
static size_t n_blocks;
static size_t capacity;

static void free_all(void) {
    for (int i = 0; i < N_SITES; i++) qw_team_free(teams[i]);
    for (size_t i = 0; i < n_blocks; i++) qw_free(blocks[i]);
    qw_free(blocks);
}

static void free_all_at_exit(void) {
    static bool is_arranged;
    if (!is_arranged) CHECK(atexit(free_all) == 0);
    is_arranged = true;
}

static int32_t count_gpus(void) {
    int32_t n_gpus = 0;
    if (getenv("QUICKWOOD_TEST_GPU")) check_needs_gpu();
    return qw_gpu_count(&n_gpus, NULL) == QW_OK ? n_gpus : 0;
}

static qw_status note_member(void *context, const qw_member *member, qw_error *err) {
    (void)err;
    ((site_members *)context)->items[member->index] = member;
    return QW_OK;
}

qw_team *site_team(site where) {
    static const int32_t cpus[MAX_SITE_RANKS] = {QW_CPU, QW_CPU, QW_CPU, QW_CPU};
    static const int32_t gpus[] = {0, 1};
    CHECK(setenv("QUICKWOOD_SIMD", where == SITE_PLAIN ? "0" : "1", 1) == 0);
    if (teams[where]) return teams[where];
    const bool on_gpu = where == SITE_GPU || where == SITE_GPU_RANKS;
    qw_team_options options = {.gpus = on_gpu ? gpus : cpus,
                               .n_members = 1,
                               .num_threads = where == SITE_THREADS ? 2 : 1,
                               .time_out = 1};
    if (where == SITE_RANKS) options.n_members = MAX_SITE_RANKS;
    if (where == SITE_GPU_RANKS) options.n_members = QW_COUNT_OF(gpus);
    if (on_gpu && count_gpus() < options.n_members) return NULL;
    free_all_at_exit();
    CHECK_OK(qw_team_create(&options, &teams[where], ERR));
    members[where].count = options.n_members;
    CHECK_OK(qw_team_run(teams[where], note_member, &members[where], ERR));
    return teams[where];
}

const site_members *site_members_of(site where) {
    return site_team(where) ? &members[where] : NULL;
}

qw_backend *site_backend(site where) {
    return site_team(where) ? members[where].items[0]->backend : NULL;
}

const char *site_name(site where) {
    static const char *const names[N_SITES] = {"plain code", "two threads", "the GPU", "four ranks",
                                               "two GPUs"};
    return names[where];
}

void *site_keep(size_t count, size_t size_bytes) {
    free_all_at_exit();
    CHECK_OK(QW_RESERVE(&blocks, &capacity, n_blocks + 1, ERR));
    CHECK_OK(qw_alloc(&blocks[n_blocks], count, size_bytes, true, ERR));
    return blocks[n_blocks++];
}
