#include "exec.h"

#include "engine.h"
#include "liveflame/_boot/preload.h"
#include "python_command.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static lf_budget unlimited = {.limit = SIZE_MAX};

/* The preloaded library's path, then the variables, then an empty word. Set once, and never freed.
 */
static const char *_Atomic configured;

bool lf_exec_configure(lf_bytes variables, const char *preload) {
    lf_buffer words = {.budget = &unlimited};
    lf_buffer_append(&words, preload, strlen(preload) + 1);
    lf_buffer_append(&words, variables.data, variables.size);
    lf_buffer_append(&words, "", 1);
    configured = words.failed ? NULL : words.data;
    return configured;
}

/* Whether two NAME=VALUE words have one name. */
static bool has_name_of(const char *variable, const char *other) {
    return !strncmp(variable, other, strcspn(other, "=") + 1);
}

static const char *value_in(char *const *environment, const char *variable) {
    for (; environment && *environment; environment++) {
        if (has_name_of(*environment, variable)) {
            return strchr(*environment, '=') + 1;
        }
    }
    return NULL;
}

/* True for this very interpreter, unless it is told to skip `site`, where we start. */
static bool can_preload(const char *library, const char *path, char *const *arguments) {
    lf_python_command python = {0};
    arguments += *arguments != NULL;
    while (*arguments && !lf_python_command_take(&python, *arguments)) {
        arguments++;
    }
    struct stat ours;
    struct stat theirs;
    return path && !python.skips_site && !stat("/proc/self/exe", &ours) && !stat(path, &theirs) &&
           ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino &&
           !strpbrk(library, " :") && !access(library, R_OK);
}

static void add_preload(lf_exec *exec, const char *library) {
    const char *theirs = value_in(exec->environment, "LD_PRELOAD=");
    char history[64];
    int size = snprintf(history, sizeof history, LF_HISTORY_VARIABLE "=%d", exec->history);
    lf_buffer_append(&exec->words, history, (size_t)size + 1);
    /* Ours goes last: a sanitizer's runtime must be first. */
    lf_buffer_text(&exec->words, "LD_PRELOAD=");
    if (theirs) {
        lf_buffer_text(&exec->words, theirs);
        lf_buffer_text(&exec->words, ":");
    }
    lf_buffer_append(&exec->words, library, strlen(library) + 1);
}

static void add_pointer(lf_exec *exec, const char *variable) {
    lf_buffer_append(&exec->pointers, (const void *)&variable, sizeof variable);
}

static void extend_environment(lf_exec *exec, const char *variables) {
    bool preloads = exec->words.size > 0;
    for (char *const *each = exec->environment; each && *each; each++) {
        if (!preloads || !has_name_of(*each, "LD_PRELOAD=")) {
            add_pointer(exec, *each);
        }
    }
    for (const char *each = variables; *each; each = lf_word_after(each)) {
        if (!value_in(exec->environment, each)) {
            add_pointer(exec, each);
        }
    }
    if (preloads && !exec->words.failed) {
        add_pointer(exec, exec->words.data);
        add_pointer(exec, lf_word_after(exec->words.data));
        fcntl(exec->history, F_SETFD, 0);
    }
    add_pointer(exec, NULL);
    if (!exec->pointers.failed && !exec->words.failed) {
        exec->environment = (char *const *)exec->pointers.data;
    }
}

void lf_exec_prepare(lf_exec *exec, const char *path, char *const *arguments, lf_time deadline) {
    exec->pointers.budget = exec->words.budget = &unlimited;
    exec->history = -1;
    /* A worker's program joins by the family's variable, like any spawned one. */
    const char *library = lf_engine_role() == LF_WORKER ? NULL : configured;
    if (library && can_preload(library, path, arguments)) {
        exec->history = memfd_create("liveflame-history", MFD_CLOEXEC);
    }
    lf_engine_end(LF_ENDS_BY_EXEC, exec->history, deadline);
    if (library && exec->history >= 0) {
        add_preload(exec, library);
    }
    if (library) {
        extend_environment(exec, lf_word_after(library));
    }
}

void lf_exec_cancel(lf_exec *exec) {
    lf_engine_cancel_end();
    if (exec->history >= 0) {
        close(exec->history);
    }
    lf_buffer_release(&exec->pointers);
    lf_buffer_release(&exec->words);
}

bool lf_exec_has_carried_history(void) {
    return dlsym(RTLD_DEFAULT, LF_HISTORY_SYMBOL);
}

void lf_exec_take_history(void (*take)(lf_bytes history)) {
    lf_preloaded_history *history = dlsym(RTLD_DEFAULT, LF_HISTORY_SYMBOL);
    if (history && history->size && history->pid == getpid()) {
        take((lf_bytes){history->data, history->size});
        munmap(history->data, history->size);
        history->size = 0;
    }
}
