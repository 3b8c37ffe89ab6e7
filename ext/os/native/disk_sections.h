/* Finds the sections that a module has only on disk: in its own file, or in a separate debug file.
 * Files are read, never mapped, and only if they match what is loaded. For the unwinder's thread.
 */
#ifndef LF_OS_NATIVE_DISK_SECTIONS_H
#define LF_OS_NATIVE_DISK_SECTIONS_H

#include "base/file.h"
#include "os/native/module.h"

/* Opens the file of `section`, which is one of the module's and is filled in on first use.
 * -1 if no file has it, or the file has changed. */
int lf_section_open(lf_module *module, const lf_section *section);

/* Differs once the file has been changed or replaced. 0, and no inode, if there is none. */
uint64_t lf_file_version(const char *path, uint64_t *inode);

#endif
