#include "profiler/silent_children.h"

#include "profiler/process_stat.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A younger child is most likely about to say hello, or to exec. */
#define SILENT_AFTER (500 * LF_MILLISECOND)

static lf_time age_of(const lf_process_stat *stat) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * LF_SECOND + now.tv_nsec / 1000 -
           (lf_time)stat->start_ticks * (LF_SECOND / sysconf(_SC_CLK_TCK));
}

/* False if it is unrelated for good. */
static bool consider(lf_process_table *process_table, uint32_t pid) {
    lf_process_stat stat;
    /* A killed worker's link closes before it is a zombie, and it must not get a second row. */
    if (!lf_process_read_stat(pid, &stat) || !stat.is_fork || stat.is_exiting) {
        return false;
    }
    lf_time age = age_of(&stat);
    if (age < SILENT_AFTER) {
        return true;
    }
    const lf_process_row *parent = lf_process_table_find(process_table, stat.parent);
    if (parent) {
        lf_process_row row = {pid,
                              stat.parent,
                              .alive = true,
                              .silent = true,
                              .started = lf_clock_now() - age,
                              .silent_since = lf_clock_now() - age};
        memcpy(row.command, parent->command, sizeof row.command);
        lf_process_table_put(process_table, &row);
    }
    return parent != NULL;
}

static void scan_proc(lf_process_table *process_table) {
    DIR *folder = opendir("/proc");
    if (!folder) {
        return;
    }
    /* Both lists are in the order of the pids. A pid that comes again has another inode. */
    lf_array before = process_table->unrelated;
    lf_array now = lf_array_of(before.budget, before.item_size);
    const uint64_t *known = before.items;
    uint32_t next = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        uint32_t pid = (uint32_t)strtoul(entry->d_name, NULL, 10);
        uint64_t key = (uint64_t)pid << 32 | (uint32_t)entry->d_ino;
        while (next < before.count && known[next] < key) {
            next++;
        }
        bool is_known = next < before.count && known[next] == key;
        if (is_known ||
            (pid && !lf_process_table_find(process_table, pid) && !consider(process_table, pid))) {
            lf_array_append(&now, &key, 1);
        }
    }
    closedir(folder);
    lf_array_release(&before);
    process_table->unrelated = now;
}

void lf_process_table_search(lf_process_table *process_table) {
    for (uint32_t i = 0; i < process_table->rows.count; i++) {
        lf_process_row *row = lf_process_table_at(process_table, i);
        lf_process_stat stat;
        if (row->alive && row->silent && !row->is_linked &&
            !(lf_process_read_stat(row->pid, &stat) && stat.is_fork)) {
            lf_process_end(row);
        }
    }
    scan_proc(process_table);
}
