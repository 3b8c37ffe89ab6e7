#include "waitpid_hook.h"

#include "base/reaped_children.h"
#include "os/symbol_imports.h"
#include "thread_retry.h"

#include <sys/wait.h>

static pid_t hooked_waitpid(pid_t pid, int *status, int options) {
    pid_t child = waitpid(pid, status, options);
    if (child > 0 && status && (WIFEXITED(*status) || WIFSIGNALED(*status))) {
        lf_reaped_add((uint32_t)child, *status);
    }
    lf_thread_retry(child > 0);
    return child;
}

void lf_waitpid_hook_install(const void *interpreter) {
    static const lf_import hook = {"waitpid", (lf_function)hooked_waitpid};
    lf_imports_redirect(interpreter, &hook, 1);
}
