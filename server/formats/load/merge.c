#include "formats/load/merge.h"

#include "base/sort.h"
#include "formats/load/state.h"
#include "model/weights.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    lf_loader *loader;
    const lf_whole_profile *parts;
    const lf_whole_profile *end;
} merging;

// NOLINTBEGIN(bugprone-macro-parentheses): `part` is a name to declare
#define EACH_PART(self, part)                                                                      \
    for (const lf_whole_profile *part = (self)->parts;                                             \
         part < (self)->end && !(self)->loader->status; part++)
// NOLINTEND(bugprone-macro-parentheses)

/* Adds a tree to the loader's, and returns the index there of each of its stacks; or NULL. */
static const uint32_t *add_tree(lf_loader *loader, const lf_stack_tree *tree, bool lines) {
    uint32_t *frames = lf_load_alloc(loader, tree->frame_count, sizeof *frames);
    uint32_t *new_stacks = lf_load_alloc(loader, tree->stack_count, sizeof *new_stacks);
    for (uint32_t i = 0; !loader->status && i < tree->frame_count; i++) {
        lf_frame frame = tree->frames[i];
        frame.function = lf_load_intern(loader, frame.function);
        frame.file = lf_load_intern(loader, frame.file);
        frame.line = lines ? frame.line : lf_first_line_of(&frame);
        frames[i] = lf_tree_frame(loader, frame);
    }
    for (uint32_t i = 0; !loader->status && i < tree->stack_count; i++) {
        uint32_t parent = tree->stacks[i].parent;
        new_stacks[i] = lf_tree_stack(loader, parent == LF_NONE ? LF_NONE : new_stacks[parent],
                                      frames[tree->stacks[i].frame]);
    }
    return loader->status ? NULL : new_stacks;
}

static void move_stack(const uint32_t *new_stacks, uint32_t *stack) {
    *stack = *stack == LF_NONE ? LF_NONE : new_stacks[*stack];
}

static void *add_row(merging *self, lf_array *rows, const void *row) {
    bool ok = lf_load_check_memory(self->loader, lf_array_append(rows, row, 1));
    return ok ? lf_array_at(rows, rows->count - 1) : NULL;
}

/* Gives the rows to the result, sorted by `compare` unless that is NULL. */
static void *keep_rows(merging *self, lf_array *rows, uint32_t *count,
                       int (*compare)(const void *, const void *)) {
    if (!lf_load_check_memory(self->loader,
                              lf_array_append(&self->loader->blocks, &rows->items, 1))) {
        lf_array_release(rows);
    }
    if (compare && rows->count) {
        qsort(rows->items, rows->count, rows->item_size, compare);
    }
    *count = rows->count;
    return rows->items;
}

static void merge_head(merging *self, lf_profile *profile) {
    const lf_profile *first = self->parts->profile;
    *profile = (lf_profile){.mode = first->mode, .lines = true, .split = true, .from = LF_FOREVER};
    profile->filters = first->filters;
    EACH_PART(self, part) {
        const lf_profile *own = part->profile;
        profile->mode = own->mode == profile->mode ? own->mode : LF_MODE_ALL;
        profile->modes |= own->modes;
        profile->lines &= own->lines;
        profile->split &= own->split;
        profile->from = lf_time_min(profile->from, own->from);
        profile->to = lf_time_max(profile->to, own->to);
        profile->resolution = lf_time_max(profile->resolution, own->resolution);
        profile->sampled = lf_time_max(profile->sampled, own->sampled);
        for (int kind = 0; kind < LF_FILTER_KINDS; kind++) {
            if (!*profile->filters.of[kind]) {
                lf_filters_set(&profile->filters, kind, own->filters.of[kind]);
            }
        }
        for (int kind = 0; kind < LF_LISTED_FILTERS; kind++) {
            const lf_filter_values *values = &own->available[kind];
            profile->available[kind].has_more |= values->has_more;
            for (const char *value = NULL; (value = lf_filter_values_next(values, value));) {
                lf_filter_values_add(&profile->available[kind], value);
            }
        }
    }
    profile->packed = lf_modes_of(profile->mode);
}

typedef struct {
    lf_array samples, threads, labels, sets;
} profile_rows;

static void add_samples(merging *self, const lf_profile *own, const lf_profile *profile,
                        profile_rows *rows) {
    const uint32_t *new_stacks = add_tree(self->loader, &own->tree, profile->lines);
    for (uint32_t i = 0; new_stacks && i < own->sample_count; i++) {
        lf_sample sample = lf_profile_sample(own, i);
        lf_packed_sample *row = add_row(self, &rows->samples, NULL);
        if (row) {
            bool has_labels = profile->split && sample.labels != LF_NONE;
            row->stack = new_stacks[sample.stack];
            row->thread = rows->threads.count + sample.thread;
            row->labels = has_labels ? rows->sets.count + sample.labels : LF_NONE;
            row->state = profile->split ? sample.state : LF_STATE_COUNT;
            lf_weights_add_packed(row->weights, profile->packed, sample.weights);
        }
    }
    lf_load_check_memory(self->loader,
                         lf_array_append(&rows->threads, own->threads, own->thread_count));
    for (uint32_t i = 0; profile->split && i < own->label_set_count; i++) {
        lf_label_set set = own->label_sets[i];
        add_row(self, &rows->sets, &(lf_label_set){rows->labels.count, set.count});
        lf_load_check_memory(self->loader,
                             lf_array_append(&rows->labels, own->labels + set.first, set.count));
    }
}

static void merge_profiles(merging *self, lf_profile *profile) {
    lf_budget *budget = self->loader->budget;
    merge_head(self, profile);
    profile_rows rows = {lf_array_of(budget, lf_packed_sample_size(profile->packed)),
                         lf_array_of(budget, sizeof(lf_thread_row)),
                         lf_array_of(budget, sizeof(lf_label)),
                         lf_array_of(budget, sizeof(lf_label_set))};
    EACH_PART(self, part) {
        add_samples(self, part->profile, profile, &rows);
    }
    profile->samples = keep_rows(self, &rows.samples, &profile->sample_count, NULL);
    profile->threads = keep_rows(self, &rows.threads, &profile->thread_count, NULL);
    profile->labels = keep_rows(self, &rows.labels, &(uint32_t){0}, NULL);
    profile->label_sets = keep_rows(self, &rows.sets, &profile->label_set_count, NULL);
    lf_profile_stack *stacks = lf_tree_finish(self->loader, &profile->tree);
    for (uint32_t i = 0; !self->loader->status && i < profile->sample_count; i++) {
        lf_sample sample = lf_profile_sample(profile, i);
        lf_add_saturating(&stacks[sample.stack].weight,
                          lf_weight_in(sample.weights, profile->mode));
    }
}

static int newest_first(const void *left, const void *right) {
    return LF_COMPARE(((const lf_finding_row *)right)->start,
                      ((const lf_finding_row *)left)->start);
}

static void merge_findings(merging *self, lf_finding_list *list) {
    lf_array findings = lf_array_of(self->loader->budget, sizeof(lf_finding_row));
    lf_array members = lf_array_of(self->loader->budget, sizeof(lf_member_row));
    EACH_PART(self, part) {
        const lf_finding_list *own = part->findings;
        const uint32_t *new_stacks = own ? add_tree(self->loader, &own->tree, true) : NULL;
        for (uint32_t i = 0; new_stacks && i < own->finding_count; i++) {
            lf_finding_row finding = own->findings[i];
            uint32_t first_member = members.count;
            for (uint32_t k = 0; k < finding.member_count; k++) {
                lf_member_row member = own->members[finding.first_member + k];
                move_stack(new_stacks, &member.stack);
                add_row(self, &members, &member);
            }
            finding.first_member = first_member;
            move_stack(new_stacks, &finding.stack);
            add_row(self, &findings, &finding);
        }
        list->findings_dropped += own ? own->findings_dropped : 0;
    }
    lf_finding_row *rows = keep_rows(self, &findings, &list->finding_count, newest_first);
    list->members = keep_rows(self, &members, &(uint32_t){0}, NULL);
    for (uint32_t i = 0; i < list->finding_count; i++) {
        rows[i].id = list->finding_count - i;
    }
    list->findings = rows;
    lf_tree_finish(self->loader, &list->tree);
}

static void merge_threads(merging *self, lf_thread_list *list) {
    lf_array threads = lf_array_of(self->loader->budget, sizeof(lf_thread_row));
    EACH_PART(self, part) {
        const lf_thread_list *own = part->threads;
        const uint32_t *new_stacks = own ? add_tree(self->loader, &own->tree, true) : NULL;
        for (uint32_t i = 0; new_stacks && i < own->thread_count; i++) {
            lf_thread_row thread = own->threads[i];
            move_stack(new_stacks, &thread.stack);
            if (thread.blocked_by.id != LF_NO_THREAD) {
                move_stack(new_stacks, &thread.blocked_by.stack);
                move_stack(new_stacks, &thread.blocked_by.origin);
            }
            add_row(self, &threads, &thread);
        }
    }
    list->threads = keep_rows(self, &threads, &list->thread_count, NULL);
    lf_tree_finish(self->loader, &list->tree);
}

static int largest_first(const void *left, const void *right) {
    return LF_COMPARE(lf_group_size(right), lf_group_size(left));
}

static void merge_tasks(merging *self, lf_task_list *list) {
    lf_array groups = lf_array_of(self->loader->budget, sizeof(lf_group_row));
    EACH_PART(self, part) {
        const lf_task_list *own = part->tasks;
        const uint32_t *new_stacks = own ? add_tree(self->loader, &own->tree, true) : NULL;
        for (uint32_t i = 0; new_stacks && i < own->group_count; i++) {
            lf_group_row group = own->groups[i];
            move_stack(new_stacks, &group.stack);
            add_row(self, &groups, &group);
        }
        list->task_totals.total += own ? own->task_totals.total : 0;
        list->task_totals.omitted += own ? own->task_totals.omitted : 0;
    }
    list->groups = keep_rows(self, &groups, &list->group_count, largest_first);
    lf_tree_finish(self->loader, &list->tree);
}

static bool is_slower(const void *call, const void *other, const void *context) {
    (void)context;
    return ((const lf_call_row *)call)->duration > ((const lf_call_row *)other)->duration;
}

static int slowest_query_first(const void *left, const void *right) {
    return LF_COMPARE(((const lf_query_row *)right)->time, ((const lf_query_row *)left)->time);
}

static void add_queries(lf_loader *loader, lf_operation_row *sum, const lf_operation_row *more) {
    lf_query_row *rows = lf_load_alloc(loader, sum->query_count + more->query_count, sizeof *rows);
    uint32_t count = 0;
    for (uint32_t i = 0; rows && i < sum->query_count + more->query_count; i++) {
        lf_query_row query =
            i < sum->query_count ? sum->queries[i] : more->queries[i - sum->query_count];
        uint32_t at = 0;
        while (at < count && strcmp(rows[at].text, query.text) != 0) {
            at++;
        }
        count += at == count;
        rows[at].text = query.text;
        rows[at].count += query.count;
        lf_add_saturating(&rows[at].time, query.time);
    }
    if (rows) {
        qsort(rows, count, sizeof *rows, slowest_query_first);
        sum->queries = rows;
        sum->query_count = count < LF_SHOWN_QUERIES ? count : LF_SHOWN_QUERIES;
    }
}

static void add_operation(lf_operation_row *sum, const lf_operation_row *more) {
    double calls = (double)sum->count + (double)more->count;
    sum->p50 +=
        calls > 0 ? (lf_time)((double)(more->p50 - sum->p50) * (double)more->count / calls) : 0;
    sum->p99 = lf_time_max(sum->p99, more->p99);
    sum->count = calls < (double)LF_FOREVER ? sum->count + more->count : LF_FOREVER - 1;
    lf_add_saturating(&sum->cpu, more->cpu);
    for (uint32_t i = 0; i < more->slowest_count; i++) {
        sum->slowest_count = lf_rank(sum->slowest, sum->slowest_count, LF_SLOWEST_CALLS,
                                     sizeof *sum->slowest, &more->slowest[i], is_slower, NULL);
    }
}

static int longest_first(const void *left, const void *right) {
    const lf_operation_row *a = left;
    const lf_operation_row *b = right;
    double difference = (double)b->p50 * (double)b->count - (double)a->p50 * (double)a->count;
    return difference ? (difference > 0 ? 1 : -1) : strcmp(a->name, b->name);
}

static const lf_operation_table *merge_operations(merging *self, const lf_profile *profile) {
    lf_loader *loader = self->loader;
    size_t most = 0;
    EACH_PART(self, part) {
        most += part->operations ? part->operations->count : 0;
    }
    lf_operation_table *table =
        lf_load_alloc(loader, 1, sizeof *table + most * sizeof *table->rows);
    lf_table names = lf_table_of(loader->budget, sizeof(lf_row) + sizeof(char *), sizeof(char *));
    EACH_PART(self, part) {
        for (uint32_t i = 0; part->operations && i < part->operations->count; i++) {
            const lf_operation_row *row = &part->operations->rows[i];
            const char *name = lf_load_intern(loader, row->name);
            uint32_t index = lf_table_intern(&names, &name);
            if (index == table->count) {
                table->rows[table->count++] = *row;
            } else if (lf_load_check_memory(loader, index != LF_NO_ROW)) {
                add_operation(&table->rows[index], row);
                add_queries(loader, &table->rows[index], row);
            }
        }
    }
    lf_table_release(&names);
    if (table) {
        table->from = profile->from;
        table->to = profile->to;
        qsort(table->rows, table->count, sizeof *table->rows, longest_first);
    }
    return table;
}

static const char *in_common(const char *a, const char *b) {
    return a && b && !strcmp(a, b) ? a : NULL;
}

static bool has_tag(const lf_identity *identity, lf_label tag) {
    for (uint32_t i = 0; i < identity->tag_count; i++) {
        if (in_common(identity->tags[i].key, tag.key)) {
            return in_common(identity->tags[i].value, tag.value);
        }
    }
    return false;
}

static void merge_identities(merging *self, lf_identity *identity) {
    lf_label *tags = lf_load_alloc(self->loader, identity->tag_count, sizeof *tags);
    EACH_PART(self, part) {
        const lf_identity *own = &part->status.identity;
        uint32_t kept = 0;
        for (uint32_t i = 0; i < identity->tag_count; i++) {
            tags[kept] = identity->tags[i];
            kept += has_tag(own, tags[kept]);
        }
        *identity = (lf_identity){
            .service = in_common(identity->service, own->service),
            .host = in_common(identity->host, own->host),
            .version = in_common(identity->version, own->version),
            .tags = tags,
            .tag_count = kept,
            .started = lf_time_min(identity->started, own->started),
        };
    }
}

static void merge_statuses(merging *self, lf_whole_profile *merged) {
    lf_array processes = lf_array_of(self->loader->budget, sizeof(lf_process_row));
    lf_server_status *status = &merged->status;
    lf_counters *sum = &status->counters;
    *status = self->parts->status;
    *sum = (lf_counters){0};
    EACH_PART(self, part) {
        const lf_counters *own = &part->status.counters;
        for (int i = 0; i < LF_LOSS_COUNT; i++) {
            sum->lost[i] += own->lost[i];
        }
        sum->labels_folded += own->labels_folded;
        /* The coarsest sampling sets the error. */
        sum->cpu_per_sample = fmax(sum->cpu_per_sample, own->cpu_per_sample);
        sum->bytes_per_sample = fmax(sum->bytes_per_sample, own->bytes_per_sample);
        for (size_t i = 0; i < part->status.origins.known_count; i++) {
            lf_load_know_file(self->loader, part->status.origins.known[i]);
        }
        lf_load_check_memory(self->loader,
                             lf_array_append(&processes, part->processes, part->process_count));
    }
    merged->processes = keep_rows(self, &processes, &merged->process_count, NULL);
    status->origins = lf_load_origins(self->loader);
    merge_identities(self, &status->identity);
}

lf_status lf_merge(const lf_whole_profile *parts, size_t count, lf_budget *budget,
                   lf_whole_profile *merged) {
    merging self = {lf_loader_begin(budget, merged), parts, parts + count};
    if (!self.loader) {
        return LF_NO_MEMORY;
    }
    struct {
        lf_profile profile;
        lf_finding_list findings;
        lf_thread_list threads;
        lf_task_list tasks;
    } *made = lf_load_alloc(self.loader, 1, sizeof *made);
    if (made) {
        merge_profiles(&self, &made->profile);
        merge_findings(&self, &made->findings);
        merge_threads(&self, &made->threads);
        merge_tasks(&self, &made->tasks);
        merge_statuses(&self, merged);
        merged->operations = merge_operations(&self, &made->profile);
        merged->profile = &made->profile;
        merged->findings = &made->findings;
        merged->threads = &made->threads;
        merged->tasks = &made->tasks;
    }
    return lf_loader_end(self.loader, merged);
}
