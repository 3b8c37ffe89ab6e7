#include "store/retention/tiers.h"

#include <stddef.h>

/* In seconds. */
enum { HOUR = LF_AN_HOUR / LF_SECOND, DAY = LF_A_DAY / LF_SECOND, TIERS = 6 };

/* Each is a multiple of the one before. */
static const lf_time widths[TIERS] = {10, 60, 600, 3600, 86400, 2592000};

/* The age from which each width is used. */
static const int32_t ages[LF_TIER_LEVELS][TIERS] = {
    {HOUR, 4 * HOUR, DAY, 4 * DAY, 30 * DAY, 800 * DAY},
    {HOUR, HOUR, 4 * HOUR, DAY, 7 * DAY, 200 * DAY},
    {HOUR, HOUR, HOUR, 4 * HOUR, 2 * DAY, 60 * DAY},
    {960, HOUR, 4 * HOUR, DAY, 7 * DAY, 200 * DAY},
    {330, 960, 4 * HOUR, DAY, 7 * DAY, 200 * DAY},
    {70, 330, HOUR, 4 * HOUR, DAY, 30 * DAY},
    {10, 70, 600, HOUR, DAY, 7 * DAY},
    {0, 0, 0, 0, 0, 0},
};

lf_tier_interval lf_tiers_interval(int level, lf_time now, lf_time time) {
    for (int tier = TIERS; tier--;) {
        lf_time oldest = now - ages[level][tier] * LF_SECOND;
        lf_time width = widths[tier] * LF_SECOND;
        if (time < oldest && time - time % width + width <= oldest) {
            return (lf_tier_interval){width, time - time % width + width};
        }
    }
    return (lf_tier_interval){0, 0};
}

lf_time lf_tiers_wider(lf_time width) {
    static const lf_time seconds[] = {2,   5,    10,   30,   60,    120,   300,
                                      600, 1800, 3600, 7200, 21600, 43200, 86400};
    for (size_t i = 0; i < sizeof seconds / sizeof *seconds; i++) {
        if (seconds[i] * LF_SECOND > width) {
            return seconds[i] * LF_SECOND;
        }
    }
    return width * 2;
}
