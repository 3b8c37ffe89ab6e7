/* The histograms, by bucket of time. They are sparse, and merge by adding up, whether across
 * buckets or processes. To stay in their share they give up the detail of time, and no count. */
#include "store/operations/state.h"

#include "base/sort.h"

#include <stdlib.h>

enum { SMALL = 1024 };

/* A bucket is merged into a wider one once that is this many of its own widths old. Each step of
 * pressure halves the number, and when none is left, merges one more level at once. */
enum { KEPT = 32, KEPT_BITS = 6, MAX_PRESSURE = KEPT_BITS + LF_COUNT_LEVELS - 1 };

/* From this pressure on, the processes that have ended are one. */
enum { ANONYMOUS_PRESSURE = 4 };

static const lf_time widths[LF_COUNT_LEVELS] = {
    LF_SECOND,        10 * LF_SECOND,    60 * LF_SECOND,      600 * LF_SECOND,
    3600 * LF_SECOND, 86400 * LF_SECOND, 2592000 * LF_SECOND,
};

static size_t most(const lf_operations *self) {
    return self->budget->limit / 4 / sizeof(lf_operation_counts);
}

lf_time lf_operation_counts_end(const lf_operation_counts *entry) {
    return entry->start + widths[entry->level];
}

static void coarsen(const lf_operations *self, lf_operation_counts *entry) {
    for (unsigned level = entry->level + 1U; level < LF_COUNT_LEVELS; level++) {
        lf_time width = widths[level];
        lf_time start = entry->start / width * width;
        bool is_forced = self->pressure >= KEPT_BITS + level;
        if (!is_forced && start + width * (1 + (KEPT >> self->pressure)) > self->now) {
            break;
        }
        entry->start = start;
        entry->level = level & 7;
    }
    if (entry->has_ended && entry->level && self->pressure >= ANONYMOUS_PRESSURE) {
        entry->pid = 0;
    }
}

static int compare(const void *first, const void *second) {
    const lf_operation_counts *one = first;
    const lf_operation_counts *other = second;
    int64_t differences[] = {one->name - other->name, one->start - other->start,
                             (int64_t)one->pid - other->pid, one->bin - other->bin,
                             one->level - other->level};
    for (size_t i = 0; i < sizeof differences / sizeof *differences; i++) {
        if (differences[i]) {
            return differences[i] < 0 ? -1 : 1;
        }
    }
    return 0;
}

void lf_operation_counts_merge(lf_operations *self) {
    lf_operation_counts *counts = self->counts.items;
    uint32_t count = self->counts.count;
    for (uint32_t i = 0; i < count; i++) {
        coarsen(self, &counts[i]);
    }
    lf_sort(counts, count, sizeof *counts, compare);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (kept && !compare(&counts[kept - 1], &counts[i])) {
            counts[kept - 1].value += counts[i].value;
        } else {
            counts[kept++] = counts[i];
        }
    }
    self->counts.count = self->merged = kept;
}

static void make_room(lf_operations *self) {
    lf_operation_counts_merge(self);
    if (self->pressure && self->merged < most(self) / 4) {
        self->pressure--;
    }
    while (self->merged > most(self) / 4 * 3 && self->pressure < MAX_PRESSURE) {
        self->pressure++;
        lf_operation_counts_merge(self);
    }
}

void lf_operation_counts_tidy(lf_operations *self) {
    uint32_t count = self->counts.count;
    if (count > 2 * self->merged + SMALL || (count >= most(self) && count > self->merged) ||
        count > most(self)) {
        make_room(self);
    }
    if (self->counts.count > most(self)) {
        self->lost += self->counts.count - most(self);
        self->counts.count = self->merged = (uint32_t)most(self);
    }
    if (self->counts.capacity > most(self) / 2 * 3) {
        lf_array_trim(&self->counts);
    }
}

/* The merged entries are sorted, so an entry that is among them is found and needs no room. */
static bool add_to_merged(lf_operations *self, lf_operation_counts entry) {
    coarsen(self, &entry);
    lf_operation_counts *like =
        self->merged ? bsearch(&entry, self->counts.items, self->merged, sizeof entry, compare)
                     : NULL;
    if (like) {
        like->value += entry.value;
    }
    return like;
}

void lf_operation_counts_add(lf_operations *self, lf_operation_counts entry) {
    entry.start -= entry.start % widths[entry.level];
    lf_name_at(self, entry.name)->count += entry.bin >= LF_BINS ? 0 : entry.value;
    if (self->counts.count >= most(self) && self->pressure < MAX_PRESSURE) {
        make_room(self);
    }
    if (!add_to_merged(self, entry) &&
        (self->counts.count >= most(self) || !lf_array_append(&self->counts, &entry, 1))) {
        self->lost += entry.bin >= LF_BINS ? 1 : entry.value;
    }
}
