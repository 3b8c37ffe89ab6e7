/* The thread list, with each stack spelt out. */
#include "encode/format.h"
#include "encode/json.h"

enum { HEAD, ROWS, DONE };

bool lf_json_threads_step(lf_cursor *cursor, lf_buffer *out) {
    if (cursor->section == DONE) {
        return false;
    }
    if (cursor->section == HEAD) {
        lf_buffer_text(out, "{\"threads\":[");
        cursor->section = ROWS;
        return true;
    }
    lf_object object;
    lf_object_init(&object);
    if (cursor->depth) {
        lf_object_frame(&object, lf_cursor_next_frame(cursor));
        lf_object_write(&object, out);
        lf_buffer_text(out, cursor->depth ? "," : "]}");
    } else if (cursor->item < cursor->profile->thread_count) {
        lf_buffer_text(out, cursor->item ? "," : "");
        const lf_thread_row *thread = &cursor->profile->threads[cursor->item++];
        lf_object_activity(&object, thread);
        lf_object_write_open(&object, out);
        lf_cursor_enter(cursor, thread->stack);
        lf_buffer_text(out, cursor->depth ? ",\"stack\":[" : ",\"stack\":[]}");
    } else {
        lf_buffer_text(out, "]}");
        cursor->section = DONE;
    }
    return true;
}
