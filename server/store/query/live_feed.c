#include "store/query/live_feed.h"

#include "store/query/subscription.h"

/* About how many bytes each takes in a message, beside its text. */
enum {
    FRAME_COST = 72,
    STACK_COST = 20,
    CHANGE_COST = 18,
    GROUP_COST = 160,
    FINDING_COST = 200,
    MEMBER_COST = 104
};

/* One huge stack must not shut out the rest, but trying every one would take too long. */
enum { MAX_REFUSALS = 64 };

struct lf_feed {
    lf_budget *budget;
    lf_subscription subscription;
    lf_time last;

    /* Bitmaps by id: what the client has been told, and the stacks that it knows as [overflow]. */
    lf_array frames;
    lf_array stacks;
    lf_array merged;

    /* Since the snapshot: the weight that came in, and the part that fell on merged stacks. */
    lf_time snapshot_at;
    lf_weight gained;
    lf_weight hidden;

    uint64_t rounds; /* of the findings, at the last update */
    uint64_t snapshot_rounds;

    /* For each priority at the snapshot: the findings before this id did not fit it. */
    uint64_t first_finding[LF_PRIORITIES];
};

typedef struct {
    lf_feed *feed;
    const lf_stacks *stacks;
    lf_update *update;
    size_t room;
    bool failed; /* for lack of memory */
} update_builder;

static bool has_bit(const lf_array *bitmap, uint32_t id) {
    return *(unsigned char *)lf_array_at(bitmap, id / 8) >> id % 8 & 1;
}

static void set_bit(lf_array *bitmap, uint32_t id) {
    *(unsigned char *)lf_array_at(bitmap, id / 8) |= 1U << id % 8;
}

static bool cover(lf_array *bitmap, const lf_table *table) {
    return lf_array_append(bitmap, NULL, table->rows.count / 8 + 1 - bitmap->count);
}

static void release_bitmaps(lf_feed *feed) {
    lf_array_release(&feed->frames);
    lf_array_release(&feed->stacks);
    lf_array_release(&feed->merged);
}

lf_feed *lf_feed_new(lf_store *store, const lf_query *query, lf_budget *budget) {
    lf_feed *feed = lf_alloc(budget, sizeof *feed);
    if (feed) {
        feed->budget = budget;
        feed->last = query->last;
        feed->frames = feed->stacks = feed->merged = lf_array_of(budget, 1);
        lf_subscription_open(&feed->subscription, store, query, budget, true);
    }
    return feed;
}

void lf_feed_free(lf_feed *feed) {
    if (feed) {
        lf_subscription_close(&feed->subscription);
        release_bitmaps(feed);
        lf_free(feed->budget, feed);
    }
}

void lf_feed_restart(lf_feed *feed) {
    lf_subscription_invalidate(&feed->subscription);
}

static void add(update_builder *self, lf_array *array, const void *item) {
    self->failed |= !lf_array_append(array, item, 1);
}

/* Defines what the client lacks of a stack. False, with nothing added, if that takes more room than
 * there is. [overflow] always fits. */
static bool define(update_builder *self, uint32_t stack, size_t cost) {
    lf_feed *feed = self->feed;
    uint32_t path[LF_MAX_DEPTH];
    size_t depth = 0;
    for (uint32_t at = stack; at != LF_NONE && !has_bit(&feed->stacks, at);) {
        const lf_node *node = lf_stacks_node(self->stacks, at);
        cost += STACK_COST;
        if (!has_bit(&feed->frames, node->frame)) {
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
        if (!has_bit(&feed->frames, node->frame)) {
            set_bit(&feed->frames, node->frame);
            add(self, &self->update->frames,
                &(lf_new_frame){node->frame, lf_stacks_frame(self->stacks, node->frame)});
        }
        set_bit(&feed->stacks, path[depth]);
        add(self, &self->update->stacks, &(lf_new_stack){path[depth], node->parent, node->frame});
    }
    return true;
}

/* `operation` is a string. */
static bool add_change(update_builder *self, uint32_t stack, uint32_t operation, lf_weight change) {
    const char *name = lf_stacks_text(self->stacks, operation);
    if (!change) {
        return true;
    }
    if (!define(self, stack, CHANGE_COST + strlen(name))) {
        return false;
    }
    add(self, &self->update->changes, &(lf_change){stack, change, name});
    return true;
}

/* A row's stack. False if it had to become [overflow]. */
static bool define_or_overflow(update_builder *self, uint32_t *stack) {
    if (define(self, *stack, 0)) {
        return true;
    }
    *stack = LF_OVERFLOW;
    define(self, *stack, 0);
    return false;
}

/* These three add the rows that changed after `seen`. False if they could not all go in whole. */
static bool add_threads(update_builder *self, uint64_t seen, lf_time skew) {
    const lf_store *store = self->feed->subscription.store;
    bool whole = true;
    for (uint32_t i = 0; i < store->live.count; i++) {
        const lf_thread_entry *thread = lf_store_live_thread(store, i);
        if (thread->listed && thread->changed > seen &&
            lf_pid_passes(self->feed->subscription.filter.pid, thread->id.pid)) {
            lf_thread_row row = lf_store_thread_row(store, lf_store_live(store, i), skew);
            whole &= define_or_overflow(self, &row.stack);
            row.blocked_by = lf_holder_shown(store, lf_store_live(store, i));
            if (row.blocked_by.id != LF_NO_THREAD) {
                whole &= define_or_overflow(self, &row.blocked_by.stack);
                whole &= define_or_overflow(self, &row.blocked_by.origin);
            }
            add(self, &self->update->threads, &row);
        }
    }
    return whole;
}

static bool is_new(const lf_feed *feed, const lf_group *group, uint64_t seen) {
    return group->changed > seen && lf_pid_passes(feed->subscription.filter.pid, group->shown.pid);
}

static bool add_groups(update_builder *self, uint64_t seen, lf_time skew) {
    const lf_groups *groups = &self->feed->subscription.store->groups;
    lf_array *rows = &self->update->groups;
    lf_cull cull = {0};
    size_t count = 0;
    for (uint32_t i = 0; i < groups->rows.rows.count; i++) {
        if (is_new(self->feed, lf_groups_at(groups, i), seen)) {
            lf_cull_count(&cull, lf_group_size(&lf_groups_at(groups, i)->shown));
            count++;
        }
    }
    size_t most = self->room / 2 / GROUP_COST; /* the other half is for their stacks */
    bool whole = count <= most;
    lf_cull_aim(&cull, whole ? 0 : count - most);
    for (uint32_t i = 0; i < groups->rows.rows.count; i++) {
        lf_group_row row = lf_groups_at(groups, i)->shown;
        if (is_new(self->feed, lf_groups_at(groups, i), seen) &&
            !lf_cull_drops(&cull, lf_group_size(&row))) {
            row.since += skew;
            add(self, rows, &row);
            self->room -= GROUP_COST;
        }
    }
    lf_groups_sort(rows);
    for (uint32_t i = 0; i < rows->count; i++) {
        whole &= define_or_overflow(self, &((lf_group_row *)lf_array_at(rows, i))->stack);
    }
    self->update->task_totals = lf_groups_totals(groups, self->feed->subscription.filter.pid);
    return whole;
}

static size_t cost_of(const update_builder *self, const lf_finding *finding) {
    size_t cost = FINDING_COST + strlen(finding->summary) +
                  strlen(lf_stacks_text(self->stacks, finding->operation)) +
                  strlen(finding->figure) + strlen(lf_stacks_text(self->stacks, finding->detail));
    for (uint32_t i = 0; i < finding->shown.member_count; i++) {
        lf_member_row member = lf_member_shown(self->stacks, &finding->cycle[i]);
        cost += MEMBER_COST + strlen(member.name) + strlen(member.lock) + strlen(member.taken_at);
    }
    return cost;
}

static bool is_wanted(const lf_feed *feed, const lf_finding *finding) {
    return lf_pid_passes(feed->subscription.filter.pid, finding->shown.pid);
}

static bool is_shown(const lf_feed *feed, const lf_finding *finding) {
    return is_wanted(feed, finding) &&
           finding->shown.id >=
               feed->first_finding[lf_finding_priority_of(finding, feed->snapshot_rounds)];
}

/* Takes the room for their rows. A snapshot decides here which are shown. */
static bool admit_findings(update_builder *self, uint64_t seen) {
    lf_feed *feed = self->feed;
    const lf_findings *findings = &feed->subscription.store->findings;
    size_t spare = self->room / 2; /* for their stacks */
    bool whole = true;
    if (self->update->is_snapshot) {
        memset(feed->first_finding, 0, sizeof feed->first_finding);
    }
    for (lf_finding_priority priority = 0; priority < LF_PRIORITIES; priority++) {
        for (uint32_t i = findings->rows.count; i--;) {
            const lf_finding *finding = lf_findings_at(findings, i);
            if (finding->changed <= seen || !is_shown(feed, finding) ||
                lf_finding_priority_of(finding, feed->snapshot_rounds) != priority) {
                continue;
            }
            size_t cost = cost_of(self, finding);
            whole &= cost <= self->room - spare;
            if (whole) {
                self->room -= cost;
            } else {
                feed->first_finding[priority] = finding->shown.id + 1;
            }
        }
    }
    return whole;
}

static void add_finding(update_builder *self, const lf_finding *finding, lf_time skew) {
    lf_update *update = self->update;
    lf_finding_row row = lf_finding_shown(self->stacks, finding, skew);
    row.first_member = update->members.count;
    for (uint32_t i = 0; i < row.member_count; i++) {
        lf_member_row member = lf_member_shown(self->stacks, &finding->cycle[i]);
        add(self, &update->members, &member);
    }
    add(self, &update->findings, &row);
}

/* The stacks of the ongoing ones, or of the others; the newest first. */
static bool define_findings(update_builder *self, bool ongoing) {
    lf_update *update = self->update;
    bool whole = true;
    for (uint32_t i = update->findings.count; !self->failed && i--;) {
        lf_finding_row *row = lf_array_at(&update->findings, i);
        if (row->ongoing != ongoing) {
            continue;
        }
        whole &= define_or_overflow(self, &row->stack);
        for (uint32_t k = 0; k < row->member_count; k++) {
            lf_member_row *member = lf_array_at(&update->members, row->first_member + k);
            whole &= define_or_overflow(self, &member->stack);
        }
    }
    return whole;
}

static bool add_findings(update_builder *self, uint64_t seen, lf_time skew) {
    const lf_findings *findings = &self->feed->subscription.store->findings;
    lf_update *update = self->update;
    bool whole = admit_findings(self, seen);
    update->findings_dropped = findings->dropped;
    update->first_finding = findings->last_id + 1;
    for (uint32_t i = 0; i < findings->rows.count; i++) {
        const lf_finding *finding = lf_findings_at(findings, i);
        if (!is_shown(self->feed, finding)) {
            update->findings_dropped += is_wanted(self->feed, finding);
            continue;
        }
        if (finding->shown.id < update->first_finding) {
            update->first_finding = finding->shown.id;
        }
        if (finding->changed > seen) {
            add_finding(self, finding, skew);
        }
    }
    whole &= define_findings(self, true);
    whole &= define_findings(self, false);
    return whole;
}

/* In a snapshot, each list may take half of the room that those before it have left. */
static void add_list(update_builder *self, bool (*add_rows)(update_builder *, uint64_t, lf_time),
                     lf_time skew) {
    size_t withheld = self->room / 2;
    self->room -= withheld;
    add_rows(self, 0, skew);
    self->room += withheld;
}

static bool start_update(update_builder *self, lf_feed *feed, size_t room, lf_update *update) {
    const lf_stacks *stacks = &feed->subscription.store->stacks;
    *self = (update_builder){feed, stacks, update, room, false};
    return cover(&feed->frames, &stacks->frames) && cover(&feed->stacks, &stacks->nodes) &&
           cover(&feed->merged, &stacks->nodes);
}

/* Adds to the feed's own table, which is empty while a snapshot is made. */
static void sum_by_operation(void *context, lf_key key, const lf_weights *weights) {
    update_builder *self = context;
    lf_subscription *subscription = &self->feed->subscription;
    lf_weight weight = weights->of[subscription->filter.mode];
    if (!weight) {
        return;
    }
    key = lf_subscription_feed_key(subscription, key);
    key.stack = has_bit(&self->feed->merged, key.stack) ? LF_OVERFLOW : key.stack;
    uint32_t index = lf_table_intern(&subscription->sums, &key);
    self->failed |= index == LF_NO_ROW;
    if (index != LF_NO_ROW) {
        lf_subscription_row *row = lf_table_at(&subscription->sums, index);
        lf_add_saturating(row->weights, weight);
    }
}

/* Replaces the changes of a snapshot with their parts. Their stacks are defined already. */
static void divide_by_operation(update_builder *self, lf_sample_source source) {
    lf_table *sums = &self->feed->subscription.sums;
    source.visit(source.context, (lf_sink){sum_by_operation, self});
    self->update->changes.count = 0;
    self->room = SIZE_MAX;
    for (uint32_t i = 0; i < sums->rows.count; i++) {
        const lf_subscription_row *row = lf_table_at(sums, i);
        add_change(self, row->key.stack, row->key.thread, row->weights[0]);
    }
    lf_table_release(sums);
}

static bool make_snapshot(lf_feed *feed, size_t room, lf_time skew, lf_update *update) {
    lf_subscription *subscription = &feed->subscription;
    lf_store *store = subscription->store;
    update_builder self;
    release_bitmaps(feed);
    if (!start_update(&self, feed, room, update)) {
        return false;
    }
    feed->snapshot_rounds = store->findings.rounds;
    update->is_snapshot = true;
    add_list(&self, add_threads, skew);
    add_list(&self, add_groups, skew);
    add_list(&self, add_findings, skew);

    subscription->is_stale = false;
    subscription->from = lf_window_start(store, feed->last);
    feed->snapshot_at = store->watermark;
    feed->gained = feed->hidden = 0;
    lf_window window = {store, &subscription->filter, subscription->from, .to = INT64_MAX};
    uint32_t stack =
        lf_filter_weigh(&subscription->filter, &store->stacks, lf_window_source(&window));
    lf_weight overflow = 0;
    for (int refusals = 0; stack != LF_NONE;) {
        const lf_node *node = lf_stacks_node(self.stacks, stack);
        if (stack == LF_OVERFLOW) {
            lf_add_saturating(&overflow, node->weight);
        } else if (refusals >= MAX_REFUSALS || !add_change(&self, stack, 0, node->weight)) {
            refusals++;
            set_bit(&feed->merged, stack);
            lf_add_saturating(&overflow, node->weight);
        }
        stack = node->next;
    }
    add_change(&self, LF_OVERFLOW, 0, overflow);
    if (subscription->filter.by_operation) {
        divide_by_operation(&self, lf_window_source(&window));
    }
    return !self.failed;
}

/* A stack that was light at the snapshot may be the hot one now. */
static bool hides_too_much(const lf_feed *feed) {
    return feed->hidden > feed->gained / 16 &&
           feed->subscription.store->watermark - feed->snapshot_at >= 10 * LF_SECOND;
}

bool lf_feed_needs_snapshot(const lf_feed *feed) {
    return feed->subscription.is_stale || hides_too_much(feed);
}

/* `to` is empty, and of the same kind and budget. */
static void hand_over(lf_array *from, lf_array *to) {
    lf_array empty = *to;
    *to = *from;
    *from = empty;
}

static bool make_delta(lf_feed *feed, size_t room, lf_time skew, lf_update *update) {
    lf_subscription *subscription = &feed->subscription;
    lf_subscription_slide(subscription, lf_window_start(subscription->store, feed->last));
    update_builder self;
    if (lf_feed_needs_snapshot(feed) || !start_update(&self, feed, room, update)) {
        return false;
    }
    bool whole = add_threads(&self, subscription->batches, skew) &&
                 add_groups(&self, subscription->batches, skew) &&
                 add_findings(&self, feed->rounds, skew);
    lf_weight overflow = 0;
    for (uint32_t i = 0; whole && i < subscription->sums.rows.count; i++) {
        const lf_subscription_row *row = lf_table_at(&subscription->sums, i);
        lf_weight change = row->weights[0];
        bool merged = has_bit(&feed->merged, row->key.stack);
        lf_add_saturating(&feed->gained, lf_time_max(change, 0));
        lf_add_saturating(&feed->hidden, merged ? lf_time_max(change, 0) : 0);
        uint32_t stack = merged ? LF_OVERFLOW : row->key.stack;
        if (stack == LF_OVERFLOW && !row->key.thread) {
            lf_add_saturating(&overflow, change);
        } else {
            whole = add_change(&self, stack, row->key.thread, change);
        }
    }
    add_change(&self, LF_OVERFLOW, 0, overflow);
    hand_over(&subscription->exited, &update->exits);
    hand_over(&subscription->gone, &update->gone_groups);
    lf_table_release(&subscription->sums);
    return whole && !self.failed;
}

bool lf_feed_update(lf_feed *feed, size_t room, lf_update *update) {
    lf_subscription *subscription = &feed->subscription;
    lf_time skew = lf_clock_skew();
    *update = (lf_update){
        .frames = lf_array_of(feed->budget, sizeof(lf_new_frame)),
        .stacks = lf_array_of(feed->budget, sizeof(lf_new_stack)),
        .changes = lf_array_of(feed->budget, sizeof(lf_change)),
        .threads = lf_array_of(feed->budget, sizeof(lf_thread_row)),
        .exits = lf_array_of(feed->budget, sizeof(lf_gone)),
        .groups = lf_array_of(feed->budget, sizeof(lf_group_row)),
        .gone_groups = lf_array_of(feed->budget, sizeof(lf_gone)),
        .findings = lf_array_of(feed->budget, sizeof(lf_finding_row)),
        .members = lf_array_of(feed->budget, sizeof(lf_member_row)),
    };
    if (subscription->is_stale || !make_delta(feed, room, skew, update)) {
        lf_feed_restart(feed);
        lf_update_release(update);
        if (!make_snapshot(feed, room, skew, update)) {
            lf_feed_restart(feed);
            return false;
        }
    }
    subscription->batches = subscription->store->batches;
    feed->rounds = subscription->store->findings.rounds;
    update->from = lf_window_shown(subscription->store, subscription->from, skew);
    update->to = subscription->store->watermark + skew;
    update->settled =
        lf_window_shown(subscription->store, lf_store_settled(subscription->store), skew);
    update->sampled_until = lf_pauses_sampled_until(subscription->store) + skew;
    update->sampled = lf_pauses_sampled(subscription->store, subscription->from, INT64_MAX);
    return true;
}

void lf_update_release(lf_update *update) {
    lf_array_release(&update->frames);
    lf_array_release(&update->stacks);
    lf_array_release(&update->changes);
    lf_array_release(&update->threads);
    lf_array_release(&update->exits);
    lf_array_release(&update->groups);
    lf_array_release(&update->gone_groups);
    lf_array_release(&update->findings);
    lf_array_release(&update->members);
}
