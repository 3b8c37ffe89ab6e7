/* Arrays of intervals of time: the history's buckets, and the timeline's slots. An item begins with
 * two lf_time, its start and its end, which are whole seconds. The items are in order, and do not
 * overlap. A "bound" is a time that cuts no interval: an interval's start or end, or a whole second
 * in a gap. Inside the store; server thread only. */
#ifndef LF_STORE_TABLES_INTERVALS_H
#define LF_STORE_TABLES_INTERVALS_H

#include "base/array.h"
#include "base/clock.h"

/* The index of the first that ends after `time`, or their number. */
uint32_t lf_intervals_search(const lf_array *intervals, lf_time time);

/* The one that contains `time`, or NULL. */
void *lf_intervals_find(const lf_array *intervals, lf_time time);

/* Adds a copy of `item` for a time that none contains, and cuts it to the gap there. Without
 * memory, a neighbour grows to cover it instead. Returns either; NULL if there is no neighbour. */
void *lf_intervals_add(lf_array *intervals, lf_time time, void *item);

/* The nearest bound at or before `time`, and at or after it. */
lf_time lf_intervals_floor(const lf_array *intervals, lf_time time);
lf_time lf_intervals_ceiling(const lf_array *intervals, lf_time time);

/* Appends the edges of a chart's columns to an array of lf_time: `from`, the bound at or before
 * each multiple of `width`, and `to`. So the columns stay put as the window slides, and are wider
 * where the intervals are. False without memory. */
bool lf_intervals_column_edges(const lf_array *intervals, lf_time from, lf_time to, lf_time width,
                               lf_array *edges);

#endif
