/* Reads Python's own options on a command line, up to the program that it is to run. Any thread. */
#ifndef LF_PYTHON_COMMAND_H
#define LF_PYTHON_COMMAND_H

#include <stdbool.h>

/* Starts zeroed, and borrows the words. After `-c` it has neither a module nor a script. */
typedef struct {
    const char *module;
    const char *script;
    bool skips_site;
    char awaited; /* the option whose value is the next word, or 0 */
} lf_python_command;

/* Takes the next word after the executable. True if that names the program: the words after it are
 * the program's own. */
bool lf_python_command_take(lf_python_command *self, const char *word);

#endif
