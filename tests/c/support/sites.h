/* The places where a result must come out the same: one thread without vector code, two with it,
 * several ranks, and a GPU. */
#ifndef QW_TESTS_SITES_H
#define QW_TESTS_SITES_H

#include "cluster/team.h"

typedef enum site {
    SITE_PLAIN,
    SITE_THREADS,
    SITE_GPU,
    SITE_RANKS, /* on the CPU */
    SITE_GPU_RANKS,
    N_SITES
} site;

enum { N_LONE_SITES = SITE_RANKS, MAX_SITE_RANKS = 4 };

typedef struct site_members {
    const qw_member *items[MAX_SITE_RANKS];
    int32_t count;
} site_members;

/* The site's team, which lasts until the program ends; NULL if it needs GPUs that are not there. */
qw_team *site_team(site where);
const site_members *site_members_of(site where);
qw_backend *site_backend(site where);
const char *site_name(site where);

/* Host memory that lasts until the program ends, so that a failed check leaks nothing. Zeroed. */
void *site_keep(size_t count, size_t size_bytes);
#define KEPT(type, count) ((type *)site_keep((size_t)(count), sizeof(type)))

#endif
