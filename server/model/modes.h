/* The table of modes: the kinds of weight that a profile can be of. The store, the parameters, the
 * formats, saved files, the terminal and the page all learn them from here. Callable anywhere. */
#ifndef LF_MODEL_MODES_H
#define LF_MODEL_MODES_H

#include <stdbool.h>
#include <stdint.h>

/* An amount in the unit of its mode. */
typedef int64_t lf_weight;

typedef enum { LF_UNIT_MICROSECONDS, LF_UNIT_BYTES } lf_unit;

typedef enum {
    LF_AGGREGATE_SUM,   /* it accrues, so a window twice as long has twice as much */
    LF_AGGREGATE_LEVEL, /* it is held at the window's end, and is not divided by the length */
} lf_aggregation;

/* Who produced a row of the history. Each row has LF_ROW_WEIGHTS weights, and only those of threads
 * have a state. */
typedef enum { LF_SOURCE_THREADS, LF_SOURCE_TASKS, LF_SOURCES } lf_weight_source;

static const char *const lf_source_names[LF_SOURCES] = {"threads", "tasks"};

enum { LF_ROW_WEIGHTS = 2 };

typedef enum {
    LF_MODE_CPU,
    LF_MODE_WALL,
    LF_MODE_GIL,
    LF_MODE_TASKS,
    LF_MODE_NESTED_TASKS,
    LF_MODE_ALL, /* each of the above, so also their number */
} lf_mode;

typedef struct {
    const char *name;   /* as a parameter, and in a file that has this mode alone */
    const char *nested; /* if it is the mode of that name with `nest`: its name beside the others */
    const char *title;
    const char *noun;
    const char *description;
    lf_unit unit;
    lf_aggregation aggregation;
    bool has_waits; /* so some of it may be idle */

    /* Where the history has it. */
    lf_weight_source source;
    uint8_t column;
    bool needs_gil;
} lf_mode_info;

/* It is in the header so that a query's inner loop is compiled with its values. */
static const lf_mode_info lf_mode_table[LF_MODE_ALL] = {
    [LF_MODE_CPU] = {"cpu", .title = "CPU", "CPU time", "Time on a processor"},
    [LF_MODE_WALL] = {"wall", .title = "wall", "wall time", "Elapsed time, waiting included",
                      .has_waits = true, .column = 1},
    [LF_MODE_GIL] = {"gil", .title = "GIL", "GIL time", "Time holding the GIL", .column = 1,
                     .needs_gil = true},
    [LF_MODE_TASKS] = {"tasks", .title = "task", "task time", "Elapsed time of tasks and greenlets",
                       .has_waits = true, LF_SOURCE_TASKS},
    [LF_MODE_NESTED_TASKS] = {"tasks", "nested_tasks", "task", "task time",
                              "The same, under the task that awaits them", .has_waits = true,
                              LF_SOURCE_TASKS, 1},
};

static inline const char *lf_name_of_mode(lf_mode mode) {
    return mode == LF_MODE_ALL ? "all" : lf_mode_table[mode].name;
}

/* Its name in a file of several modes. */
static inline const char *lf_field_of_mode(lf_mode mode) {
    return lf_mode_table[mode].nested ? lf_mode_table[mode].nested : lf_mode_table[mode].name;
}

/* A set of modes has a bit for each. */
static inline unsigned lf_mode_bits(lf_mode mode) {
    return mode == LF_MODE_ALL ? (1U << LF_MODE_ALL) - 1 : 1U << mode;
}

#endif
