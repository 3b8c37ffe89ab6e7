/* An unwinder, the fixture libraries, and a scratch folder for each test. */
#ifndef LF_TESTS_NATIVE_RIG_H
#define LF_TESTS_NATIVE_RIG_H

#include "fixtures/fixture.h"
#include "os/native/unwinder.h"
#include "unit.h"

#define UNWINDER_MEMORY ((size_t)8 << 20)

#define RIGGED(test) cmocka_unit_test_setup_teardown(test, rig_set_up, rig_tear_down)

extern lf_budget budget;
extern lf_unwinder *unwinder;
extern lf_snapshot *snapshot; /* with room for the largest */

int rig_set_up(void **state);
int rig_tear_down(void **state); /* fails if memory or a descriptor is left */

/* Paths, which last for a few calls. The scratch folder is also the root for debug files. */
const char *built(const char *name);
const char *scratch(const char *name);

/* Makes the folders on the way, and a new file. Returns `to`. */
const char *copy_file(const char *from, const char *to);

void *load(const char *path);
fixture_function *function_in(void *library, const char *name);

/* Fills `snapshot` from a signal handler. */
void take_snapshot(void);

/* Calls a fixture's function, and unwinds from within it. */
lf_native_stack stack_in(void *library, const char *function, long argument);

/* The names of the frames in `library`, leaf first, each followed by a space. */
const char *names_in(lf_native_stack stack, const char *library);

/* The first with that name, or a failure. */
const lf_native_frame *frame_named(lf_native_stack stack, const char *name);

bool is_text(lf_bytes bytes, const char *text);
uint64_t next_random(uint64_t *seed);

#endif
