/* What the status and the profiles say of the running program. Needs the GIL. */
#ifndef LF_PROGRAM_IDENTITY_H
#define LF_PROGRAM_IDENTITY_H

enum { LF_MAX_ROOTS = 64 };

typedef struct {
    char python[32];

    /* The script's file name, or the module of `-m`, or else the executable's name. Never the
     * arguments: they may hold secrets. */
    char command[256];

    /* The folders that modules may be imported from, each with a terminator, then an empty one. */
    char roots[8192];
} lf_program;

void lf_program_describe(lf_program *program);

#endif
