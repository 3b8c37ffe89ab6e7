/* How wide an interval of time may be at each age. Level 0 is what the store keeps when it has
 * room, and each level after it is coarser. Callable anywhere. */
#ifndef LF_STORE_RETENTION_TIERS_H
#define LF_STORE_RETENTION_TIERS_H

#include "base/clock.h"

/* Each is a little more than a window that people ask for. */
#define LF_AN_HOUR (3660 * LF_SECOND)
#define LF_A_DAY (87000 * LF_SECOND)

enum {
    LF_LEVEL_LAST_HOUR = 3, /* the first that touches the last hour */
    LF_HISTORY_LEVELS = 6,  /* these leave the last minute alone */
    LF_TIER_LEVELS = 8,
};

typedef struct {
    lf_time width; /* 0 if the time is too recent */
    lf_time end;
} lf_tier_interval;

/* The widest aligned interval around `time` that is wholly old enough for its width. */
lf_tier_interval lf_tiers_interval(int level, lf_time now, lf_time time);

/* The round widths of a chart's columns, one after the other from LF_SECOND. */
lf_time lf_tiers_wider(lf_time width);

#endif
