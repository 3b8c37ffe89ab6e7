#include "store/tables/trends.h"

#include <math.h>
#include <string.h>

enum { PARTS = 5, DEVIATIONS = 3 };

/* Once in 360,000 times, a level that only scatters rises so often in a row. */
enum { RUN_RISES = 8 };
#define SHORTEST_RUN (30 * LF_SECOND)
#define LONGEST_RUN_PAUSE (300 * LF_SECOND)

/* A fast leak shows on the first scale within half a minute, and a slow one on the last. */
static const lf_time steps[LF_TREND_SCALES] = {LF_SECOND, 10 * LF_SECOND, 60 * LF_SECOND,
                                               300 * LF_SECOND};

static void close_step(lf_trend_scale *scale) {
    if (scale->count == LF_TREND_POINTS) {
        memmove(scale->points, scale->points + 1, --scale->count * sizeof *scale->points);
    }
    scale->points[scale->count++] = scale->least;
}

static void extend_run(lf_trend_run *run, lf_time time, float level) {
    lf_time gap = time - run->last;
    if (level < run->level || gap > lf_time_clamp(3 * run->gap, SHORTEST_RUN, LONGEST_RUN_PAUSE)) {
        *run = (lf_trend_run){time, time, .from = level, .level = level};
    } else if (level > run->level) {
        *run = (lf_trend_run){run->first, time, gap, run->from, level, run->rises + 1};
    }
}

void lf_trend_add(lf_trend *trend, lf_time time, double level) {
    extend_run(&trend->run, time, (float)level);
    for (int i = 0; i < LF_TREND_SCALES; i++) {
        lf_trend_scale *scale = &trend->scales[i];
        lf_time start = time - time % steps[i];
        /* The last level stands for the steps that had no reading, so that the rate is right. */
        lf_time passed = scale->step_start ? (start - scale->step_start) / steps[i] : 0;
        for (lf_time k = 0; k < passed && k < LF_TREND_POINTS; k++) {
            close_step(scale);
        }
        bool is_new = passed > 0 || !scale->step_start;
        scale->least = is_new ? (float)level : fminf(scale->least, (float)level);
        scale->step_start = lf_time_max(scale->step_start, start);
    }
}

/* Whether each fifth lies wholly above the mean of the one before. */
static bool keeps_rising(const lf_trend_scale *scale) {
    double mean = -1;
    for (uint32_t part = 0; part < PARTS; part++) {
        uint32_t first = part * scale->count / PARTS;
        uint32_t end = (part + 1) * scale->count / PARTS;
        double sum = 0;
        for (uint32_t i = first; i < end; i++) {
            if (scale->points[i] <= mean) {
                return false;
            }
            sum += scale->points[i];
        }
        mean = sum / (end - first);
    }
    return true;
}

static double rise_of(const lf_trend_scale *scale) {
    return scale->points[scale->count - 1] - scale->points[0];
}

double lf_trend_rise(const lf_trend *trend, int scale) {
    const lf_trend_scale *of = &trend->scales[scale];
    return of->least - (of->count == LF_TREND_POINTS ? of->points[0] : 0);
}

static lf_time duration_of(const lf_trend *trend, int index) {
    return (trend->scales[index].count - 1) * steps[index];
}

/* Whether a finer scale, on which that rate would be plain to see, is all but flat. */
static bool has_ended(const lf_trend *trend, int index, double rate, lf_growth_test test) {
    for (int i = 0; i < index; i++) {
        const lf_trend_scale *scale = &trend->scales[i];
        float least = INFINITY;
        float most = 0;
        for (uint32_t k = 0; k < scale->count; k++) {
            least = fminf(least, scale->points[k]);
            most = fmaxf(most, scale->points[k]);
        }
        double expected = rate * (double)duration_of(trend, i) / LF_SECOND;
        if (expected >= test.rise && most - least < expected / 4) {
            return true;
        }
    }
    return false;
}

static double by_chance(float level, lf_growth_test test) {
    return DEVIATIONS * sqrt(level * test.grain);
}

static lf_growth growth_of_run(const lf_trend_run *run, lf_growth_test test) {
    lf_time duration = run->last - run->first;
    double rise = run->level - run->from;
    bool grows = test.run_rise > 0 && run->rises >= RUN_RISES && duration >= SHORTEST_RUN &&
                 rise >= fmax(test.run_rise, by_chance(run->level, test));
    return grows ? (lf_growth){rise * LF_SECOND / (double)duration, duration, 0} : (lf_growth){0};
}

lf_growth lf_trend_growth(const lf_trend *trend, lf_growth_test test) {
    for (int i = 0; i < LF_TREND_SCALES; i++) {
        const lf_trend_scale *scale = &trend->scales[i];
        if (scale->count < test.points) {
            break;
        }
        double chance = by_chance(scale->points[scale->count - 1], test);
        double rate = rise_of(scale) * LF_SECOND / (double)duration_of(trend, i);
        if (rise_of(scale) >= fmax(test.rise, chance) && keeps_rising(scale) &&
            !has_ended(trend, i, rate, test)) {
            return (lf_growth){rate, duration_of(trend, i), i};
        }
    }
    return growth_of_run(&trend->run, test);
}
