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
    bool lists;
} router;

typedef struct routed_row {
    qw_resident_way way;
    qw_gradient gradient;
    uint32_t node;
    uint32_t word; /* and then the bin in it */
    int32_t left;  /* the node's child; 0 if the row stays, and in the end unless it is counted */
    int32_t place; /* among the tile's rows of that child */
    bool goes_left;
} routed_row;

QW_INLINE qw_resident_task *task_of(const qw_resident_args *args, const router *self,
                                    int32_t left) {
    return &tasks_of(args)[(uint32_t)(left - self->first_child) / 2];
}

/* A row that stays looks at the first task, so that no branch keeps the loads apart. */
QW_INLINE void load_row(const qw_resident_args *args, const router *self, int32_t row,
                        routed_row *own) {
    own->way = task_of(args, self, QW_MAX(own->left, self->first_child))->way;
    const uint32_t *word = args->words + (own->way.first_word + (uint32_t)row);
    const bool may_be_listed = own->left && own->node < QW_OUT_OF_BAG_16 && self->lists;
    if (own->left) own->word = qw_load_constant(word);
    if (may_be_listed) own->gradient = self->gradients[row];
}

QW_INLINE void find_way(routed_row *own) {
    const qw_rule rule = {0, own->way.threshold, own->way.default_left};
    own->word = qw_byte_perm(own->word, 0, own->way.bytes);
    own->goes_left = qw_number_goes_left(&rule, own->way.missing_bin, (int32_t)own->word);
}

QW_INLINE void look_up_set(const qw_resident_args *args, routed_row *own) {
    if (own->left && own->way.set >= 0)
        own->goes_left = qw_bit(set_of(args, own->way.set), (int32_t)own->word);
}

QW_INLINE void move_row(const qw_resident_args *args, const router *self, int32_t row,
                        routed_row *own) {
    const uint32_t out_of_bag = own->node & QW_OUT_OF_BAG_16;
    if (own->left) self->row_nodes[row] = (uint16_t)((own->left + !own->goes_left) | out_of_bag);
    if (own->goes_left != own->way.lists_left || out_of_bag) own->left = 0;
    if (own->left) own->place = qw_atomic_add(&task_of(args, self, own->left)->n_listed, 1);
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
                         state()->first_child, lists};
    int32_t *list_rows = args->teams.list_rows + team_rows(args);
    qw_gradient *list_gradients = args->teams.list_gradients + team_rows(args);
    for (int32_t tile = state()->first_row; tile < end; tile += n_each * QW_RESIDENT_THREADS) {
        const int32_t first = tile + (int32_t)threadIdx.x;
        routed_row rows[ROUTED_AT_ONCE] = {0};
        EACH_ROUTED if (row < end) rows[k].node = self.row_nodes[row];
        EACH_ROUTED if (row < end) rows[k].left =
            nodes_of(args)[rows[k].node & ~QW_OUT_OF_BAG_16].left;
        EACH_ROUTED load_row(args, &self, row, &rows[k]);
        EACH_ROUTED find_way(&rows[k]);
        if (args->out.n_set_words) EACH_ROUTED look_up_set(args, &rows[k]);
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
