#include "formats/sample_types.h"

static const lf_sample_type alloc_objects = {"alloc_objects", "count", LF_MODE_ALLOC_OBJECTS,
                                             false};
static const lf_sample_type alloc_space = {"alloc_space", "bytes", LF_MODE_ALLOC, false};
static const lf_sample_type inuse_objects = {"inuse_objects", "count", LF_MODE_HEAP_OBJECTS, false};
static const lf_sample_type inuse_space = {"inuse_space", "bytes", LF_MODE_HEAP, false};

static lf_sample_types of_memory(lf_go_profile go, lf_mode mode, const lf_server_status *status) {
    lf_sample_types types = {{alloc_objects, alloc_space, inuse_objects, inuse_space},
                             .count = go == LF_NOT_GO ? 2 : 4,
                             .main = go == LF_GO_HEAP ? 3 : 1,
                             .period_type = {"space", "bytes", mode, false},
                             .period = lf_time_max(1, (int64_t)status->counters.bytes_per_sample)};
    if (go == LF_NOT_GO && lf_mode_table[mode].source == LF_SOURCE_HEAP) {
        types.of[0] = inuse_objects;
        types.of[1] = inuse_space;
    }
    return types;
}

lf_sample_types lf_sample_types_of(lf_go_profile go, lf_mode mode, const lf_server_status *status) {
    if (lf_mode_table[mode].unit != LF_UNIT_MICROSECONDS) {
        return of_memory(go, mode, status);
    }
    lf_time interval = lf_time_max(1, LF_SECOND / (status->hz ? status->hz : 100));
    if (go == LF_GO_GOROUTINE) {
        lf_sample_type count = {"goroutine", "count", mode, false};
        return (lf_sample_types){{count}, 1, 0, count, 1, interval};
    }
    if (go != LF_NOT_GO) {
        lf_sample_type count = {"contentions", "count", mode, true};
        return (lf_sample_types){
            {count, {"delay", "nanoseconds", mode, false}}, 2, 1, count, 1, interval};
    }
    lf_sample_type time = {lf_name_of_mode(mode), "nanoseconds", mode, false};
    return (lf_sample_types){
        {{"samples", "count", mode, true}, time}, 2, 1, time, lf_nanoseconds(interval), interval};
}
