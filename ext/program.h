/* Names the running program, for the dashboard's title. Needs the GIL. */
#ifndef LF_PROGRAM_H
#define LF_PROGRAM_H

#include <stddef.h>

/* The script's file name, or the module of `-m`, or else the executable's name. Never the
 * arguments: they may hold secrets. */
void lf_program_name(char *name, size_t capacity);

#endif
