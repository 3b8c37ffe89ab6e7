#include "os/native/snapshot.h"

#include "os/own_stack.h"

/* Copies up to the first page that cannot be read, in at most six calls. */
static size_t copy_readable(char *into, lf_address from, size_t size) {
    if (lf_read(into, from, size)) {
        return size;
    }
    size_t done = 0;
    for (size_t step = 16 * LF_PAGE; step >= LF_PAGE; step /= 2) {
        size_t end = ((from + done + step) & ~(lf_address)(LF_PAGE - 1)) - from;
        if (end < size && lf_read(into + done, from + done, end - done)) {
            done = end;
        }
    }
    return done;
}

size_t lf_snapshot_take(lf_snapshot *into, size_t capacity, const void *context) {
    size_t most =
        (capacity < LF_SNAPSHOT_MAX_SIZE ? capacity : LF_SNAPSHOT_MAX_SIZE) - sizeof *into;
    into->time = lf_clock_now();
    into->pc = lf_machine_registers(context, into->registers);
    into->parked = false;
    /* In an epilogue, unwind tables still point at registers that have been popped. */
    lf_address sp = into->registers[lf_machine.sp];
    lf_address from = sp - lf_machine.red_zone;
    size_t copied = copy_readable((char *)(into + 1), from, lf_own_stack_above(from, most));
    if (!copied) {
        from = sp;
        copied = copy_readable((char *)(into + 1), from, lf_own_stack_above(from, most));
    }
    into->copied_from = from;
    into->copied = (uint32_t)copied;
    into->whole = copied < most;
    return sizeof *into + copied;
}

lf_snapshot lf_snapshot_of_parked(lf_address sp, lf_address pc) {
    lf_snapshot snapshot = {.time = INT64_MAX, .pc = pc, .whole = true, .parked = true};
    snapshot.registers[lf_machine.sp] = sp;
    return snapshot;
}
