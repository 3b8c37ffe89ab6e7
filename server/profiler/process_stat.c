#include "profiler/process_stat.h"

#include "base/file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXITING = 0x4, FORKED_WITHOUT_EXEC = 0x40 }; /* the kernel's PF_EXITING, PF_FORKNOEXEC */

bool lf_process_parse_stat(const char *text, lf_process_stat *stat) {
    enum { STATE = 3, PARENT, FLAGS = 9, START = 22, EXIT_CODE = 52 };
    const char *at = strrchr(text, ')');
    *stat = (lf_process_stat){0};
    for (int field = STATE; field <= EXIT_CODE; field++) {
        at = at ? strchr(at, ' ') : NULL;
        if (!at || !*++at) {
            return field > START;
        }
        uint64_t number = strtoull(at, NULL, 10);
        if (field == STATE) {
            stat->is_dead = *at == 'Z' || *at == 'X';
        } else if (field == PARENT) {
            stat->parent = (uint32_t)number;
        } else if (field == FLAGS) {
            stat->is_fork = number & FORKED_WITHOUT_EXEC;
            stat->is_exiting = stat->is_dead || (number & EXITING);
        } else if (field == START) {
            stat->start_ticks = number;
        } else if (field == EXIT_CODE) {
            stat->wait_status = (int)(number & 0xffff);
        }
    }
    return true;
}

bool lf_process_read_stat(uint32_t pid, lf_process_stat *stat) {
    char text[1024];
    *stat = (lf_process_stat){0};
    (void)snprintf(text, sizeof text, pid ? "/proc/%u/stat" : "/proc/self/stat", pid);
    return lf_file_text_at(text, text, sizeof text) && lf_process_parse_stat(text, stat) &&
           !stat->is_dead;
}
