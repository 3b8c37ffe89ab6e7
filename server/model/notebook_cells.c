#include "model/notebook_cells.h"

#include "base/hash.h"

#include <stdatomic.h>

enum { MAX_CELLS = 16384, MAX_TEXT = 2 << 20 };

typedef struct {
    _Atomic uint64_t file; /* a hash; 0 until the rest has been written */
    uint32_t number;
    lf_bytes source;
} cell;

/* A page that is not used costs nothing. */
static cell cells[MAX_CELLS];
static char text[MAX_TEXT];
static _Atomic size_t cell_count, text_size;

static uint64_t hash_of(lf_bytes file) {
    return lf_hash_bytes(0, file.data, file.size) | 1;
}

static size_t count(void) {
    size_t claimed = cell_count;
    return claimed < MAX_CELLS ? claimed : MAX_CELLS;
}

static const cell *last_of(lf_bytes file) {
    size_t i = count();
    for (uint64_t hash = i ? hash_of(file) : 0; i-- > 0;) {
        if (cells[i].file == hash) {
            return &cells[i];
        }
    }
    return NULL;
}

static lf_bytes keep(lf_bytes source) {
    size_t at = text_size;
    do {
        if (source.size > MAX_TEXT - at) {
            return (lf_bytes){0};
        }
    } while (!atomic_compare_exchange_weak(&text_size, &at, at + source.size));
    return (lf_bytes){memcpy(text + at, source.data, source.size), source.size};
}

void lf_cells_add(lf_bytes file, uint32_t number, lf_bytes source) {
    const cell *before = last_of(file);
    bool is_same = before && before->source.data && before->source.size == source.size &&
                   !memcmp(before->source.data, source.data, source.size);
    size_t index = is_same && before->number == number ? MAX_CELLS : cell_count++;
    if (index < MAX_CELLS) {
        cells[index].number = number;
        cells[index].source = is_same ? before->source : keep(source);
        cells[index].file = hash_of(file);
    }
}

/* snprintf is not for a signal handler. */
static size_t write_name(uint32_t number, char name[LF_CELL_NAME_SIZE]) {
    static const char start[] = "Cell In[";
    size_t size = sizeof start;
    for (uint32_t rest = number; rest >= 10; rest /= 10) {
        size++;
    }
    memcpy(name, start, sizeof start - 1);
    for (size_t at = size; at-- >= sizeof start; number /= 10) {
        name[at] = (char)('0' + number % 10);
    }
    name[size] = ']';
    return size + 1;
}

size_t lf_cell_name(lf_bytes file, char name[LF_CELL_NAME_SIZE]) {
    const cell *found = last_of(file);
    return found ? write_name(found->number, name) : 0;
}

lf_bytes lf_cell_source(const char *name) {
    /* A front end's silent cells take the number of the user's next. */
    for (size_t i = count(); i-- > 0;) {
        char own[LF_CELL_NAME_SIZE] = "";
        if (cells[i].file && write_name(cells[i].number, own) && !strcmp(own, name)) {
            return cells[i].source;
        }
    }
    return (lf_bytes){0};
}
