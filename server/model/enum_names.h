/* The words by which replies and saved files call things. Each list is in the order of its enum,
 * and ends with NULL. Any thread. */
#ifndef LF_MODEL_ENUM_NAMES_H
#define LF_MODEL_ENUM_NAMES_H

#include "model/charts.h"

extern const char *const lf_state_names[LF_STATE_COUNT + 1];
extern const char *const lf_loss_names[LF_LOSS_COUNT + 1];
extern const char *const lf_context_names[LF_NO_CONTEXT + 1];
extern const char *const lf_deadlock_wait_names[LF_DEADLOCK_WAITS + 1];
extern const char *const lf_task_kind_names[LF_TASK_KINDS + 1];
extern const char *const lf_task_state_names[LF_TASK_STATES + 1];
extern const char *const lf_track_names[LF_TRACKS + 1];

/* Of `labels_folded`, which is shown among the losses. */
#define LF_LABEL_LOSS_NAME "label_limit"

#endif
