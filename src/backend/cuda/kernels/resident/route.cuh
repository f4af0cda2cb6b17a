/* Routing a block's own run of rows, and listing those of the lighter children. */
#ifndef QW_KERNELS_RESIDENT_ROUTE_CUH
#define QW_KERNELS_RESIDENT_ROUTE_CUH

#include "backend/cuda/kernels/resident/team.cuh"

enum { ROUTED_AT_ONCE = 4 };

/* A copy, because the compiler must assume that every atomic changes what is in shared memory. */
typedef struct router {
    uint16_t *row_nodes;
    const qw_gradient *gradients;
    int32_t first_child;
} router;

typedef struct routed_row {
    qw_resident_way way;
    qw_gradient gradient;
    uint32_t node;
    uint32_t word;
    int32_t left;  /* the node's child; 0 if the row stays, and in the end unless it is counted */
    int32_t place; /* among the tile's rows of that child */
} routed_row;

QW_INLINE qw_resident_task *task_of(const qw_resident_args *args, const router *self,
                                    int32_t left) {
    return &tasks_of(args)[(uint32_t)(left - self->first_child) / 2];
}

QW_INLINE void load_row(const qw_resident_args *args, const router *self, int32_t row,
                        routed_row *own) {
    if (!own->left) return;
    own->way = task_of(args, self, own->left)->way;
    own->word = qw_load_constant(args->words + (own->way.first_word + (uint32_t)row));
    if (own->way.searches && own->node < QW_OUT_OF_BAG_16) own->gradient = self->gradients[row];
}

QW_INLINE void move_row(const qw_resident_args *args, const router *self, int32_t row,
                        routed_row *own) {
    if (!own->left) return;
    const qw_resident_way way = own->way;
    const qw_rule rule = {0, way.threshold, way.default_left};
    const int32_t bin = (int32_t)qw_byte_perm(own->word, 0, way.bytes);
    const bool goes_left = QW_USUALLY(way.set < 0)
                               ? qw_number_goes_left(&rule, way.missing_bin, bin)
                               : qw_bit(set_of(args, way.set), bin);
    self->row_nodes[row] = (uint16_t)((own->left + !goes_left) | (own->node & QW_OUT_OF_BAG_16));
    if (goes_left == way.lists_left && own->node < QW_OUT_OF_BAG_16)
        own->place = qw_atomic_add(&task_of(args, self, own->left)->n_listed, 1);
    else
        own->left = 0;
}

/* A tile takes its room in a list with one atomic addition, which also counts the child's rows. */
QW_INLINE void claim_places(const qw_resident_args *args, bool lists) {
    qw_resident_task *task = &tasks_of(args)[threadIdx.x];
    if ((int32_t)threadIdx.x >= state()->n_tasks || !task->n_listed) return;
    int32_t *count = counts_of(args) + qw_pair_of(state()->first_child) + threadIdx.x;
    if (lists)
        task->place = task->first + qw_atomic_add(count, task->n_listed);
    else
        qw_atomic_add(count, task->n_listed);
    task->n_listed = 0;
}

#define EACH_ROUTED \
    QW_UNROLL for (int32_t k = 0, row = first; k < n_each; k++, row += QW_RESIDENT_THREADS)

QW_INLINE void route_tiles(const qw_resident_args *args, int32_t n_each) {
    const bool lists = state()->searches;
    const int32_t end = state()->end_row;
    const router self = {args->teams.row_nodes + team_rows(args),
                         args->gradients + (int64_t)state()->own_class * args->n_rows,
                         state()->first_child};
    int32_t *list_rows = args->teams.list_rows + team_rows(args);
    qw_gradient *list_gradients = args->teams.list_gradients + team_rows(args);
    for (int32_t tile = state()->first_row; tile < end; tile += n_each * QW_RESIDENT_THREADS) {
        const int32_t first = tile + (int32_t)threadIdx.x;
        routed_row rows[ROUTED_AT_ONCE] = {0};
        EACH_ROUTED if (row < end) rows[k].node = self.row_nodes[row];
        EACH_ROUTED if (row < end) rows[k].left =
            nodes_of(args)[rows[k].node & ~QW_OUT_OF_BAG_16].left;
        EACH_ROUTED load_row(args, &self, row, &rows[k]);
        EACH_ROUTED move_row(args, &self, row, &rows[k]);
        if (!lists && tile + n_each * QW_RESIDENT_THREADS < end) continue;
        qw_sync_block();
        claim_places(args, lists);
        if (!lists) return;
        qw_sync_block();
        EACH_ROUTED {
            if (!rows[k].left || !rows[k].way.searches) continue;
            const int32_t at = task_of(args, &self, rows[k].left)->place + rows[k].place;
            list_rows[at] = row;
            list_gradients[at] = rows[k].gradient;
        }
    }
}

QW_INLINE void route_rows(const qw_resident_args *args) {
    if (state()->end_row - state()->first_row <= QW_RESIDENT_THREADS)
        route_tiles(args, 1);
    else
        route_tiles(args, ROUTED_AT_ONCE);
}

#endif
