/* A clock that stands still until the test moves it. Link with --wrap=clock_gettime. */
#ifndef LF_TEST_SAVED_CLOCK_H
#define LF_TEST_SAVED_CLOCK_H

#include "base/clock.h"

extern _Atomic lf_time elapsed;

#endif
