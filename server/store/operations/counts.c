/* The histograms, by bucket of time. They are sparse, and merge by adding up, whether across
 * buckets or processes. To stay in their share they give up the detail of time, and no count. */
#include "store/operations/state.h"

#include "base/sort.h"

#include <stdlib.h>

enum { SMALL = 1024 };

/* A bucket is merged into a wider one once that is this many of its own widths old. Each squeeze
 * halves the number, and when none is left, merges one more level at once. */
enum { KEPT = 32, KEPT_BITS = 6, MAX_SQUEEZE = KEPT_BITS + LF_COUNT_LEVELS - 1 };

/* From this squeeze on, the processes that have ended are one. */
enum { ANONYMOUS_SQUEEZE = 4 };

static const lf_time widths[LF_COUNT_LEVELS] = {
    LF_SECOND,        10 * LF_SECOND,    60 * LF_SECOND,      600 * LF_SECOND,
    3600 * LF_SECOND, 86400 * LF_SECOND, 2592000 * LF_SECOND,
};

static size_t most(const lf_operations *self) {
    return self->budget->limit / 4 / sizeof(lf_operation_counts);
}

lf_time lf_tally_end(const lf_operation_counts *tally) {
    return tally->start + widths[tally->level];
}

static void coarsen(const lf_operations *self, lf_operation_counts *tally) {
    for (unsigned level = tally->level + 1U; level < LF_COUNT_LEVELS; level++) {
        lf_time width = widths[level];
        lf_time start = tally->start / width * width;
        bool is_forced = self->squeeze >= KEPT_BITS + level;
        if (!is_forced && start + width * (1 + (KEPT >> self->squeeze)) > self->now) {
            break;
        }
        tally->start = start;
        tally->level = level & 7;
    }
    if (tally->has_ended && tally->level && self->squeeze >= ANONYMOUS_SQUEEZE) {
        tally->pid = 0;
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

void lf_tallies_merge(lf_operations *self) {
    lf_operation_counts *tallies = self->tallies.items;
    uint32_t count = self->tallies.count;
    for (uint32_t i = 0; i < count; i++) {
        coarsen(self, &tallies[i]);
    }
    lf_sort(tallies, count, sizeof *tallies, compare);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (kept && !compare(&tallies[kept - 1], &tallies[i])) {
            tallies[kept - 1].value += tallies[i].value;
        } else {
            tallies[kept++] = tallies[i];
        }
    }
    self->tallies.count = self->merged = kept;
}

static void make_room(lf_operations *self) {
    lf_tallies_merge(self);
    if (self->squeeze && self->merged < most(self) / 4) {
        self->squeeze--;
    }
    while (self->merged > most(self) / 4 * 3 && self->squeeze < MAX_SQUEEZE) {
        self->squeeze++;
        lf_tallies_merge(self);
    }
}

void lf_tallies_tidy(lf_operations *self) {
    uint32_t count = self->tallies.count;
    if (count > 2 * self->merged + SMALL || (count >= most(self) && count > self->merged) ||
        count > most(self)) {
        make_room(self);
    }
    if (self->tallies.count > most(self)) {
        self->lost += self->tallies.count - most(self);
        self->tallies.count = self->merged = (uint32_t)most(self);
    }
    if (self->tallies.capacity > most(self) / 2 * 3) {
        lf_array_trim(&self->tallies);
    }
}

/* What is merged is in order, so one that is there already needs no room. */
static bool add_to_merged(lf_operations *self, lf_operation_counts tally) {
    coarsen(self, &tally);
    lf_operation_counts *like =
        self->merged ? bsearch(&tally, self->tallies.items, self->merged, sizeof tally, compare)
                     : NULL;
    if (like) {
        like->value += tally.value;
    }
    return like;
}

void lf_tallies_add(lf_operations *self, lf_operation_counts tally) {
    tally.start -= tally.start % widths[tally.level];
    lf_name_at(self, tally.name)->count += tally.bin == LF_CPU_BIN ? 0 : tally.value;
    if (self->tallies.count >= most(self) && self->squeeze < MAX_SQUEEZE) {
        make_room(self);
    }
    if (!add_to_merged(self, tally) &&
        (self->tallies.count >= most(self) || !lf_array_append(&self->tallies, &tally, 1))) {
        self->lost += tally.bin == LF_CPU_BIN ? 1 : tally.value;
    }
}
