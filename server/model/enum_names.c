#include "model/enum_names.h"

const char *const lf_loss_names[LF_LOSS_COUNT + 1] = {
    [LF_LOSS_MISSED_TICKS] = "missed_ticks", [LF_LOSS_UNREADABLE] = "unreadable",
    [LF_LOSS_OVERDUE] = "overdue",           [LF_LOSS_NO_TIMER] = "no_timer",
    [LF_LOSS_BUFFER_FULL] = "buffer_full",   [LF_LOSS_TRUNCATED] = "truncated",
    [LF_LOSS_MEMORY_LIMIT] = "memory_limit", [LF_LOSS_UNWIND] = "unwind_failed",
};

const char *const lf_state_names[LF_STATE_COUNT + 1] = {
    [LF_STATE_RUNNING] = "running",     [LF_STATE_GIL_WAIT] = "gil_wait",
    [LF_STATE_LOCK_WAIT] = "lock_wait", [LF_STATE_IO_WAIT] = "io_wait",
    [LF_STATE_SLEEPING] = "sleeping",   [LF_STATE_WAITING] = "waiting",
};

const char *const lf_context_names[LF_NO_CONTEXT + 1] = {
    [LF_CONTEXT_CLASS] = "class",
    [LF_CONTEXT_TEMPLATE] = "template",
    [LF_CONTEXT_QUERY] = "query",
    [LF_CONTEXT_IMPORT] = "import",
};

const char *const lf_deadlock_wait_names[LF_DEADLOCK_WAITS + 1] = {
    [LF_WAITS_FOR_OWNED_LOCK] = "owned_lock",
    [LF_WAITS_FOR_ENTERED_LOCK] = "entered_lock",
    [LF_WAITS_FOR_UNOWNED_LOCK] = "unowned_lock",
    [LF_WAITS_FOR_JOIN] = "join",
    [LF_WAITS_FOR_GIL] = "gil",
};

const char *const lf_task_kind_names[LF_TASK_KINDS + 1] = {
    [LF_TASK_ASYNCIO] = "asyncio",
    [LF_TASK_GREENLET] = "greenlet",
    [LF_TASK_TRIO] = "trio",
};

const char *const lf_task_state_names[LF_TASK_STATES + 1] = {
    [LF_TASK_RUNNING] = "running",
    [LF_TASK_READY] = "ready",
    [LF_TASK_SUSPENDED] = "suspended",
};

const char *const lf_track_names[LF_TRACKS + 1] = {
    [LF_TRACK_CPU] = "cpu",
    [LF_TRACK_THROTTLED] = "throttled",
    [LF_TRACK_GIL_WAIT] = "gil_wait",
    [LF_TRACK_GC] = "gc",
    [LF_TRACK_LOOP_BLOCKED] = "loop_blocked",
    [LF_TRACK_RSS] = "rss",
    [LF_TRACK_THREADS] = "threads",
    [LF_TRACK_TASKS] = "tasks",
};
