#include "model/problem.h"

#include <stdarg.h>
#include <stdio.h>

bool lf_problem_set(lf_problem *problem, unsigned status, const char *code, const char *format,
                    ...) {
    if (!problem->status) {
        problem->status = status;
        problem->code = code;
        va_list arguments;
        va_start(arguments, format);
        // NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): wrong when given several files
        vsnprintf(problem->message, sizeof problem->message, format, arguments);
        va_end(arguments);
    }
    return false;
}

bool lf_problem_no_memory(lf_problem *problem) {
    return lf_problem_set(problem, 503, "out_of_memory",
                          "the reply does not fit in the profiler's memory limit: try again, ask "
                          "for a shorter window or one thread, or raise --profiler-memory");
}

lf_quoted lf_quote(const char *text) {
    lf_quoted quoted = {"\""};
    size_t size = 1;
    for (; *text && size + sizeof "\\xff...\"" <= sizeof quoted.text; text++) {
        unsigned char byte = (unsigned char)*text;
        size += (size_t)snprintf(quoted.text + size, sizeof quoted.text - size,
                                 byte >= ' ' && byte <= '~' ? "%c" : "\\x%02x", byte);
    }
    snprintf(quoted.text + size, sizeof quoted.text - size, "%s\"", *text ? "..." : "");
    return quoted;
}
