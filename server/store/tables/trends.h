/* The recent history of a level, such as a number of tasks or of bytes, on several scales of time;
 * and whether it keeps growing. Plain data; one thread at a time. */
#ifndef LF_STORE_TABLES_TRENDS_H
#define LF_STORE_TABLES_TRENDS_H

#include "base/clock.h"

#include <stdbool.h>

enum { LF_TREND_SCALES = 4, LF_TREND_POINTS = 30 };

/* Each point is the least level of a step: a leak lifts the floor, and a burst of work does not. */
typedef struct {
    lf_time step_start; /* of the open step, whose least level so far is `least`; 0 for none */
    float least;
    uint32_t count;
    float points[LF_TREND_POINTS]; /* oldest first */
} lf_trend_scale;

/* The latest readings that have each changed the level, all of them upwards. */
typedef struct {
    lf_time first, last;
    lf_time gap; /* between the last two */
    float from, level;
    uint32_t rises;
} lf_trend_run;

/* Starts zeroed. */
typedef struct {
    lf_trend_scale scales[LF_TREND_SCALES];
    lf_trend_run run;
} lf_trend;

void lf_trend_add(lf_trend *trend, lf_time time, double level);

typedef struct {
    uint32_t points; /* a rise must have lasted so many steps: 10 to LF_TREND_POINTS */
    double rise;     /* and be this much at least */
    double grain;    /* the level is made of pieces of this size, which come and go at random */

    /* If not 0, the level is measured rarely once it is high, and repeated in between. Then a run
     * of measurements that rises by this much is growth too. */
    double run_rise;
} lf_growth_test;

typedef struct {
    double rate; /* a second; 0 if it does not grow */
    lf_time duration;
    int scale;
} lf_growth;

/* On the finest scale that shows any. A step, a spike, a sawtooth and a rise that has ended all
 * have none. */
lf_growth lf_trend_growth(const lf_trend *trend, lf_growth_test test);

/* By how much the level has risen on that scale, steadily or not. A new one has risen from 0. */
double lf_trend_rise(const lf_trend *trend, int scale);

#endif
