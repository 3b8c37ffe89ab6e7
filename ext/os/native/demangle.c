/* libiberty's demangler is linked in. It is the one in libstdc++, which the host may not have
 * loaded, and this form of it does not allocate. */
#include "os/native/demangle.h"

#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

/* Back references let a short symbol stand for an enormous name. */
enum { MAX_PRINTED = 64 << 10 };

typedef struct {
    char *text;
    size_t size;
    bool overflowed;
    bool fold; /* template arguments become <...> */
    size_t depth;
    size_t printed;
    char previous;
    jmp_buf *escape;
} output;

static void put(output *out, const char *text, size_t size) {
    size_t room = LF_NATIVE_NAME_SIZE - 1 - out->size;
    out->overflowed = out->overflowed || size > room;
    size = size < room ? size : room;
    memcpy(out->text + out->size, text, size);
    out->size += size;
    out->text[out->size] = '\0';
}

static bool ends_with(const output *out, const char *end) {
    return out->size >= strlen(end) && !strcmp(out->text + out->size - strlen(end), end);
}

static void collect(const char *text, size_t size, void *context) {
    output *out = context;
    for (const char *at = text; at < text + size; out->previous = *at++) {
        if (out->fold && *at == '<' && !ends_with(out, "operator") &&
            !ends_with(out, "operator<")) {
            if (!out->depth++) {
                put(out, "<...>", strlen("<...>"));
            }
        } else if (!out->depth) {
            put(out, at, 1);
        } else if (*at == '>' && out->previous != '-') {
            out->depth--;
        }
    }
    out->printed += size;
    if (out->printed > MAX_PRINTED && out->escape) {
        longjmp(*out->escape, 1);
    }
}

static bool print_cxx(const char *symbol, output *out) {
    jmp_buf escape;
    out->escape = &escape;
    if (setjmp(escape)) {
        out->escape = NULL;
        return true;
    }
    bool printed = cplus_demangle_v3_callback(symbol, DMGL_NO_OPTS, collect, out);
    out->escape = NULL;
    return printed;
}

size_t lf_demangle(const char *symbol, char name[LF_NATIVE_NAME_SIZE]) {
    for (int fold = 0; fold < 2; fold++) {
        const output empty = {.text = name, .fold = fold};
        output out = empty;
        name[0] = '\0';
        /* Rust first: its older symbols are also valid C++, with a hash and escapes left in. */
        if (!rust_demangle_callback(symbol, DMGL_NO_OPTS, collect, &out)) {
            out = empty;
            if (!print_cxx(symbol, &out)) {
                break;
            }
        }
        if (out.size && (fold || !out.overflowed)) {
            return out.size;
        }
    }
    output out = {.text = name};
    put(&out, symbol, strlen(symbol));
    return out.size;
}
