#include "waitpid_hook.h"

#include "base/reaped.h"
#include "os/imports.h"

#include <sys/wait.h>

pid_t lf_waitpid_and_note(pid_t pid, int *status, int options) {
    pid_t child = waitpid(pid, status, options);
    if (child > 0 && status && (WIFEXITED(*status) || WIFSIGNALED(*status))) {
        lf_reaped_note((uint32_t)child, *status);
    }
    return child;
}

void lf_waitpid_hook_install(const void *interpreter) {
    static const lf_import hook = {"waitpid", (lf_function)lf_waitpid_and_note};
    lf_imports_redirect(interpreter, &hook, 1);
}
