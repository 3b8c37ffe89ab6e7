/* The cells that IPython has compiled in this process. Their code names a file that is a number and
 * is on no disk: frames get IPython's own name for the cell instead, and its source is kept here.
 * Nothing is ever removed, so reading takes no lock: anywhere, the signal handler too. */
#ifndef LF_MODEL_NOTEBOOK_CELLS_H
#define LF_MODEL_NOTEBOOK_CELLS_H

#include "base/buffer.h"

enum { LF_CELL_NAME_SIZE = 24 };

/* Any thread but a signal handler. Past 16,384 cells one keeps its file's name, and past 2 MiB of
 * different sources it has none. */
void lf_cells_add(lf_bytes file, uint32_t number, lf_bytes source);

/* Writes "Cell In[3]", with no terminator, for the last cell that was compiled under that file's
 * name. Returns its size, or 0 for any other file. */
size_t lf_cell_name(lf_bytes file, char name[LF_CELL_NAME_SIZE]);

/* By that name. `data` is NULL if there is none. */
lf_bytes lf_cell_source(const char *name);

#endif
