#include "cluster/takeover.h"

#include "cluster/unsampled.h"

/* Another process could keep the spool filled. */
#define LONGEST_DRAIN (3 * LF_SECOND)

static void inherit_processes(lf_membership *membership, lf_bytes rows) {
    lf_profiler *profiler = membership->profiler;
    membership->is_history_ours = false;
    for (size_t i = 0; i < rows.size / sizeof(lf_process_row); i++) {
        lf_process_row row = ((const lf_process_row *)rows.data)[i];
        membership->is_history_ours |=
            row.owner && row.pid == profiler->self.pid && row.started == profiler->self.started;
        if (!lf_process_table_find(&profiler->processes, row.pid)) {
            row.started = lf_time_clamp(row.started, 1, lf_clock_now());
            row.ended = lf_time_clamp(row.ended, 0, lf_clock_now());
            if (!row.ended) {
                lf_process_end(&row); /* until it says hello again */
            }
            lf_process_table_put(&profiler->processes, &row);
        }
    }
}

static void report_loss(lf_membership *membership) {
    lf_unsampled batch = lf_unsampled_of(membership->profiler->self.pid, 0);
    batch.end.lost[LF_LOSS_BUFFER_FULL] = 1;
    lf_profiler_take(membership->profiler, lf_unsampled_bytes(&batch));
    membership->server.warn(membership->server.context,
                            "the process that had the profile ended before it had handed all of it "
                            "over, so the oldest history is missing");
}

bool lf_takeover_ingest(lf_membership *membership, lf_message_kind kind, lf_bytes content) {
    switch (kind) {
    case LF_MESSAGE_PROCESSES:
        inherit_processes(membership, content);
        return true;
    case LF_MESSAGE_HISTORY:
        lf_profiler_take(membership->profiler,
                         membership->is_history_ours ? (lf_bytes){0} : content);
        return true;
    case LF_MESSAGE_HISTORY_LOST:
        report_loss(membership);
        return true;
    default:
        return false;
    }
}

void lf_takeover_drain_spool(lf_membership *membership) {
    lf_buffer content = {.budget = &membership->profiler->answer_budget};
    lf_message_kind kind;
    for (lf_time give_up = lf_clock_now() + LONGEST_DRAIN;
         lf_spool_pop(&membership->spool, &kind, &content) &&
         lf_takeover_ingest(membership, kind, (lf_bytes){content.data, content.size}) &&
         lf_clock_now() < give_up;) {
    }
    lf_buffer_release(&content);
}
