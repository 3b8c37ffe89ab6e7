#include "profiler/process_table.h"

#include "base/cgroup.h"
#include "base/file.h"
#include "base/thread.h"
#include "model/operation_record.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ENDED = 1000, BUDGET_SHARE = 10 };

void lf_process_table_init(lf_process_table *process_table, lf_budget *budget) {
    process_table->rows = lf_array_of(budget, sizeof(lf_process_row));
    process_table->unrelated = lf_array_of(budget, sizeof(uint64_t));
}

void lf_process_table_release(lf_process_table *process_table) {
    lf_array_release(&process_table->rows);
    lf_array_release(&process_table->unrelated);
}

lf_process_row *lf_process_table_find(const lf_process_table *process_table, uint32_t pid) {
    for (uint32_t i = process_table->rows.count; i-- > 0;) {
        lf_process_row *row = lf_process_table_at(process_table, i);
        if (row->pid == pid && row->alive) {
            return row;
        }
    }
    return NULL;
}

/* Drops those that have ended, but for the last `kept`. */
static void keep_ended(lf_process_table *process_table, uint32_t kept) {
    uint32_t ended = 0;
    for (uint32_t i = 0; i < process_table->rows.count; i++) {
        ended += !lf_process_table_at(process_table, i)->alive;
    }
    uint32_t count = 0;
    for (uint32_t i = 0; i < process_table->rows.count; i++) {
        const lf_process_row *row = lf_process_table_at(process_table, i);
        if (row->alive || ended-- <= kept) {
            *lf_process_table_at(process_table, count++) = *row;
        }
    }
    process_table->rows.count = count;
}

static lf_process_row *find_same(const lf_process_table *process_table, const lf_process_row *row) {
    for (uint32_t i = 0; i < process_table->rows.count; i++) {
        lf_process_row *old = lf_process_table_at(process_table, i);
        if (old->pid == row->pid && (old->started == row->started || (old->alive && row->alive))) {
            return old;
        }
    }
    return NULL;
}

lf_process_row *lf_process_table_put(lf_process_table *process_table, const lf_process_row *row) {
    lf_process_row *place = find_same(process_table, row);
    if (!place) {
        size_t affordable = process_table->rows.budget->limit / BUDGET_SHARE / sizeof *row;
        keep_ended(process_table, affordable < MAX_ENDED ? (uint32_t)affordable : MAX_ENDED - 1);
        if (!lf_array_reserve(&process_table->rows, 1)) {
            keep_ended(process_table, process_table->rows.count / 4);
        }
        if (!lf_array_append(&process_table->rows, NULL, 1)) {
            return NULL;
        }
        place = lf_process_table_at(process_table, process_table->rows.count - 1);
    }
    *place = *row;
    place->command[LF_COMMAND_SIZE - 1] = '\0';
    place->operation[LF_PROCESS_OPERATION_SIZE - 1] = '\0';
    return place;
}

void lf_process_table_forget_ended(lf_process_table *process_table) {
    keep_ended(process_table, 0);
}

/* `newest` is the start of the newest running call that the batch has told of so far. */
static void take_call(lf_process_row *row, lf_bytes content, lf_time *newest) {
    lf_record_call call;
    if (!lf_take(&content, &call, sizeof call) ||
        call.waits > content.size / sizeof(lf_record_wait)) {
        return;
    }
    bool is_running = call.phase == LF_CALL_SAMPLED || call.phase == LF_CALL_FOLLOWED;
    if (is_running && call.start >= *newest) {
        size_t skipped = call.waits * sizeof(lf_record_wait);
        *newest = call.start;
        row->call = call.id;
        (void)snprintf(row->operation, sizeof row->operation, "%.*s", (int)(content.size - skipped),
                       content.data + skipped);
    } else if (!is_running && call.id == row->call) {
        *newest = 0;
        row->call = 0;
        *row->operation = '\0';
    }
}

void lf_process_table_ingest(lf_process_table *process_table, lf_bytes batch) {
    lf_record_kind kind;
    lf_bytes content;
    lf_record_begin begin;
    bool has_begin = lf_record_read(&batch, &kind, &content) && kind == LF_RECORD_BEGIN &&
                     lf_take(&content, &begin, sizeof begin);
    lf_process_row *row = has_begin ? lf_process_table_find(process_table, begin.pid) : NULL;
    lf_time newest = 0;
    while (row && lf_record_read(&batch, &kind, &content)) {
        lf_record_gauges gauges;
        if (kind == LF_RECORD_CALL) {
            take_call(row, content, &newest);
        } else if (kind == LF_RECORD_MEMORY) {
            lf_take(&content, &row->memory, sizeof row->memory);
        } else if (kind == LF_RECORD_GAUGES && lf_take(&content, &gauges, sizeof gauges) &&
                   gauges.rss) {
            row->rss = gauges.rss;
            row->peak_rss = row->rss > row->peak_rss ? row->rss : row->peak_rss;
        }
    }
}

void lf_process_table_read_clocks(lf_process_table *process_table) {
    for (uint32_t i = 0; i < process_table->rows.count; i++) {
        lf_process_row *row = lf_process_table_at(process_table, i);
        row->cpu = lf_time_max(row->cpu, row->alive ? lf_process_cpu(row->pid) : 0);
    }
}

/* A dying process has no such line, and keeps what was known. */
static void read_kibibytes(const char *status, const char *key, uint64_t *bytes) {
    const char *value = lf_line_after(status, key);
    *bytes = value ? strtoull(value, NULL, 10) << 10 : *bytes;
}

void lf_process_table_read_memory(lf_process_table *process_table) {
    uint64_t limit = lf_memory_group_of(0).limit; /* children start in their parent's group */
    for (uint32_t i = 0; i < process_table->rows.count; i++) {
        lf_process_row *row = lf_process_table_at(process_table, i);
        char text[4096];
        (void)snprintf(text, sizeof text, "/proc/%u/status", row->pid);
        if (row->alive && lf_file_text_at(text, text, sizeof text)) {
            read_kibibytes(text, "VmRSS:", &row->rss);
            read_kibibytes(text, "VmHWM:", &row->peak_rss);
            row->peak_rss = row->rss > row->peak_rss ? row->rss : row->peak_rss;
            row->memory_limit = limit;
        }
    }
}

lf_time lf_process_cpu(uint32_t pid) {
    clockid_t clock;
    return clock_getcpuclockid((pid_t)pid, &clock)
               ? 0
               : lf_time_max(lf_thread_read_clock(clock) / 1000, 0);
}
