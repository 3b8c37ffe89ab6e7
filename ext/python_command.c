#include "python_command.h"

#include <string.h>

/* Switches may share a word, which an option with a value ends: `-uSm shop`, or `-uWignore`. */
bool lf_python_command_take(lf_python_command *self, const char *word) {
    char option = self->awaited;
    self->awaited = 0;
    if (!option) {
        if (word[0] != '-' || !word[1]) {
            self->script = word;
            return true;
        }
        if (word[1] == '-') {
            self->awaited = strcmp(word, "--check-hash-based-pycs") ? 0 : '-';
            return false;
        }
        size_t switches = strcspn(word, "cmWX");
        self->skips_site |= memchr(word, 'S', switches) != NULL;
        option = word[switches];
        if (!option || !word[switches + 1]) {
            self->awaited = option;
            return false;
        }
        word += switches + 1;
    }
    self->module = option == 'm' ? word : NULL;
    return option == 'm' || option == 'c';
}
