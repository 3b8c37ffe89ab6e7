#include "model/integration_notes.h"

#include <stdatomic.h>
#include <string.h>

enum { MAX_NOTES = 32, NOTE_SIZE = 384 };

static struct {
    atomic_bool is_claimed;
    atomic_bool is_written;
    char text[NOTE_SIZE];
} notes[MAX_NOTES];

void lf_integration_note_add(lf_bytes text) {
    size_t size =
        text.size ? strnlen(text.data, text.size < NOTE_SIZE ? text.size : NOTE_SIZE - 1) : 0;
    for (unsigned i = 0; size && i < MAX_NOTES; i++) {
        if (!atomic_exchange(&notes[i].is_claimed, true)) {
            memcpy(notes[i].text, text.data, size);
            notes[i].is_written = true;
            return;
        }
        if (notes[i].is_written && !memcmp(notes[i].text, text.data, size) &&
            !notes[i].text[size]) {
            return;
        }
    }
}

const char *lf_integration_note(unsigned index) {
    return index < MAX_NOTES && notes[index].is_written ? notes[index].text : NULL;
}
