#include "python/internals.h"

#include "base/hash.h"
#include "python/regex.h"

enum { MAX_TEXT = 1 << 20, MAX_HEADER = 128, TEXT_START = 64, STACK_WORDS = 512 };

/* The engine's SRE_STATE begins like this in every version. */
typedef struct {
    lf_address position, beginning, start, end, text;
    lf_address rest[24];
} sre_state;

/* The characters of a str or a bytes follow its header. */
static bool looks_like_state(const lf_address *words) {
    const sre_state *found = (const sre_state *)words;
    size_t size = found->end - found->beginning;
    return found->beginning - found->text - sizeof(PyVarObject) < MAX_HEADER && size &&
           size <= MAX_TEXT && found->start - found->beginning <= size &&
           found->position - found->beginning <= size;
}

lf_py_match lf_py_read_match(lf_address address) {
    sre_state copy;
    if (address % sizeof address || !lf_read(&copy, address, sizeof copy) ||
        !looks_like_state(&copy.position)) {
        return (lf_py_match){0};
    }
    lf_address type = lf_type_at(copy.text);
    char start[TEXT_START];
    size_t size = copy.end - copy.beginning;
    size_t kept = size < sizeof start ? size : sizeof start;
    if ((type != (lf_address)&PyUnicode_Type && type != (lf_address)&PyBytes_Type) ||
        !lf_read(start, copy.beginning, kept)) {
        return (lf_py_match){0};
    }
    return (lf_py_match){
        .address = address,
        .subject = lf_hash_bytes(lf_hash_word(copy.text, size), start, kept),
        .progress = lf_hash_bytes(0, &copy, sizeof copy),
    };
}

lf_py_match lf_py_find_match(const lf_address *registers, size_t count, lf_address stack_pointer) {
    lf_py_match match = {0};
    for (size_t i = 0; i < count && !match.address; i++) {
        match = lf_py_read_match(registers[i]);
    }
    lf_address words[STACK_WORDS + sizeof(sre_state) / sizeof(lf_address)];
    lf_read_padded(words, stack_pointer, sizeof words);
    for (size_t i = 0; i < STACK_WORDS && !match.address; i++) {
        if (looks_like_state(&words[i])) {
            match = lf_py_read_match(stack_pointer + i * sizeof *words);
        }
    }
    return match;
}
