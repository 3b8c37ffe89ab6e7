#include "store/view.h"

#include "store/watch.h"

/* About how many bytes each takes in a message, beside its text. */
enum { FRAME_COST = 72, STACK_COST = 20, CHANGE_COST = 18 };

/* One huge stack must not shut out the rest, but trying every one would take too long. */
enum { MAX_REFUSALS = 64 };

struct lf_view {
    lf_budget *budget;
    lf_watch watch;
    lf_time last;

    /* Bitmaps by id: what the client has been told, and the stacks that it knows as [overflow]. */
    lf_array frames;
    lf_array stacks;
    lf_array merged;

    /* Since the snapshot: the weight that came in, and the part that fell on merged stacks. */
    lf_time snapshot_at;
    lf_time gained;
    lf_time hidden;
};

typedef struct {
    lf_view *view;
    const lf_stacks *stacks;
    lf_update *update;
    size_t room;
    bool failed; /* for lack of memory */
} draft;

static bool has_bit(const lf_array *bitmap, uint32_t id) {
    return *(unsigned char *)lf_array_at(bitmap, id / 8) >> id % 8 & 1;
}

static void set_bit(lf_array *bitmap, uint32_t id) {
    *(unsigned char *)lf_array_at(bitmap, id / 8) |= 1U << id % 8;
}

static bool cover(lf_array *bitmap, const lf_table *table) {
    return lf_array_append(bitmap, NULL, table->rows.count / 8 + 1 - bitmap->count);
}

static void release_bitmaps(lf_view *view) {
    lf_array_release(&view->frames);
    lf_array_release(&view->stacks);
    lf_array_release(&view->merged);
}

lf_view *lf_view_new(lf_store *store, const lf_query *query, lf_budget *budget) {
    lf_view *view = lf_alloc(budget, sizeof *view);
    if (view) {
        view->budget = budget;
        view->last = query->last;
        view->frames = view->stacks = view->merged = lf_array_of(budget, 1);
        lf_watch_open(&view->watch, store, query, budget, true);
    }
    return view;
}

void lf_view_free(lf_view *view) {
    if (view) {
        lf_watch_close(&view->watch);
        release_bitmaps(view);
        lf_free(view->budget, view);
    }
}

void lf_view_restart(lf_view *view) {
    lf_watch_spoil(&view->watch);
}

static void add(draft *self, lf_array *array, const void *item) {
    self->failed |= !lf_array_append(array, item, 1);
}

/* Defines what the client lacks of a stack. False, with nothing added, if that takes more room than
 * there is. [overflow] always fits. */
static bool define(draft *self, uint32_t stack, size_t cost) {
    lf_view *view = self->view;
    uint32_t path[LF_MAX_DEPTH];
    size_t depth = 0;
    for (uint32_t at = stack; at != LF_NONE && !has_bit(&view->stacks, at);) {
        const lf_node *node = lf_stacks_node(self->stacks, at);
        cost += STACK_COST;
        if (!has_bit(&view->frames, node->frame)) {
            lf_frame frame = lf_stacks_frame(self->stacks, node->frame);
            cost += FRAME_COST + strlen(frame.function) + strlen(frame.file);
        }
        path[depth++] = at;
        at = node->parent;
    }
    if (stack != LF_OVERFLOW) {
        if (cost > self->room) {
            return false;
        }
        self->room -= cost;
    }
    while (depth--) {
        const lf_node *node = lf_stacks_node(self->stacks, path[depth]);
        if (!has_bit(&view->frames, node->frame)) {
            set_bit(&view->frames, node->frame);
            add(self, &self->update->frames,
                &(lf_new_frame){node->frame, lf_stacks_frame(self->stacks, node->frame)});
        }
        set_bit(&view->stacks, path[depth]);
        add(self, &self->update->stacks, &(lf_new_stack){path[depth], node->parent, node->frame});
    }
    return true;
}

static bool add_change(draft *self, uint32_t stack, lf_time change) {
    if (!change) {
        return true;
    }
    if (!define(self, stack, CHANGE_COST)) {
        return false;
    }
    add(self, &self->update->changes, &(lf_change){stack, change});
    return true;
}

/* The rows that changed after batch `seen`. False if one's stack had to become [overflow]. */
static bool add_threads(draft *self, uint64_t seen, lf_time skew) {
    const lf_store *store = self->view->watch.store;
    bool whole = true;
    for (uint32_t i = 0; i < store->live.count; i++) {
        const lf_thread_entry *thread = lf_store_thread(store, lf_store_live(store, i));
        if (thread->listed && thread->changed > seen) {
            lf_thread_row row = lf_store_thread_row(store, lf_store_live(store, i), skew);
            if (!define(self, row.stack, 0)) {
                whole = false;
                row.stack = LF_OVERFLOW;
                define(self, row.stack, 0);
            }
            add(self, &self->update->threads, &row);
        }
    }
    return whole;
}

static bool start_draft(draft *self, lf_view *view, size_t room, lf_update *update) {
    const lf_stacks *stacks = &view->watch.store->stacks;
    *self = (draft){view, stacks, update, room, false};
    return cover(&view->frames, &stacks->frames) && cover(&view->stacks, &stacks->nodes) &&
           cover(&view->merged, &stacks->nodes);
}

static bool make_snapshot(lf_view *view, size_t room, lf_time skew, lf_update *update) {
    lf_watch *watch = &view->watch;
    lf_store *store = watch->store;
    draft self;
    release_bitmaps(view);
    if (!start_draft(&self, view, room / 2, update)) {
        return false;
    }
    add_threads(&self, 0, skew);
    self.room += room / 2;

    watch->spoiled = false;
    watch->from = lf_window_start(store, view->last);
    watch->settled = view->snapshot_at = store->watermark;
    view->gained = view->hidden = 0;
    lf_window window = {store, &watch->filter, watch->from, INT64_MAX};
    uint32_t stack = lf_filter_weigh(&watch->filter, &store->stacks, lf_window_source(&window));
    lf_time overflow = 0;
    for (int refusals = 0; stack != LF_NONE;) {
        const lf_node *node = lf_stacks_node(self.stacks, stack);
        if (stack == LF_OVERFLOW) {
            lf_time_add(&overflow, node->weight);
        } else if (refusals >= MAX_REFUSALS || !add_change(&self, stack, node->weight)) {
            refusals++;
            set_bit(&view->merged, stack);
            lf_time_add(&overflow, node->weight);
        }
        stack = node->next;
    }
    add_change(&self, LF_OVERFLOW, overflow);
    update->is_snapshot = true;
    return !self.failed;
}

/* A stack that was light at the snapshot may be the hot one now. */
static bool hides_too_much(const lf_view *view) {
    return view->hidden > view->gained / 16 &&
           view->watch.store->watermark - view->snapshot_at >= 10 * LF_SECOND;
}

static bool make_delta(lf_view *view, size_t room, lf_time skew, lf_update *update) {
    lf_watch *watch = &view->watch;
    lf_watch_settle(watch);
    lf_watch_slide(watch, lf_window_start(watch->store, view->last));
    draft self;
    if (watch->spoiled || hides_too_much(view) || !start_draft(&self, view, room, update)) {
        return false;
    }
    bool whole = add_threads(&self, watch->batches, skew);
    lf_time overflow = 0;
    for (uint32_t i = 0; whole && i < watch->tally.rows.count; i++) {
        const lf_tally_row *row = lf_table_at(&watch->tally, i);
        lf_time change = row->weights.of[watch->filter.mode];
        bool merged = has_bit(&view->merged, row->stack);
        lf_time_add(&view->gained, lf_time_max(change, 0));
        lf_time_add(&view->hidden, merged ? lf_time_max(change, 0) : 0);
        if (merged || row->stack == LF_OVERFLOW) {
            lf_time_add(&overflow, change);
        } else {
            whole = add_change(&self, row->stack, change);
        }
    }
    add_change(&self, LF_OVERFLOW, overflow);
    for (uint32_t i = 0; i < watch->exited.count; i++) {
        const lf_thread_id *gone = lf_array_at(&watch->exited, i);
        add(&self, &update->exits, &(lf_exit){gone->pid, gone->id});
    }
    lf_table_release(&watch->tally);
    lf_array_release(&watch->exited);
    return whole && !self.failed;
}

bool lf_view_update(lf_view *view, size_t room, lf_update *update) {
    lf_watch *watch = &view->watch;
    lf_time skew = lf_clock_skew();
    *update = (lf_update){
        .frames = lf_array_of(view->budget, sizeof(lf_new_frame)),
        .stacks = lf_array_of(view->budget, sizeof(lf_new_stack)),
        .changes = lf_array_of(view->budget, sizeof(lf_change)),
        .threads = lf_array_of(view->budget, sizeof(lf_thread_row)),
        .exits = lf_array_of(view->budget, sizeof(lf_exit)),
    };
    if (watch->spoiled || !make_delta(view, room, skew, update)) {
        lf_view_restart(view);
        lf_update_release(update);
        if (!make_snapshot(view, room, skew, update)) {
            lf_view_restart(view);
            return false;
        }
    }
    watch->batches = watch->store->batches;
    update->from = lf_window_shown(watch->store, watch->from, skew);
    update->to = watch->store->watermark + skew;
    return true;
}

void lf_update_release(lf_update *update) {
    lf_array_release(&update->frames);
    lf_array_release(&update->stacks);
    lf_array_release(&update->changes);
    lf_array_release(&update->threads);
    lf_array_release(&update->exits);
}
