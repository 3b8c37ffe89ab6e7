#include "sampler/capture/tick_audit.h"

#include "base/hash.h"

enum {
    /* Squares of the excess, in standard errors. */
    UNSURE = 4,
    DOUBTFUL = 8,
    UNFAIR = 30,
    CLEARED = 3,

    PAIRS_TO_CLEAR = 16,
    MAX_UNPAIRED = 24, /* reads in a row with no sample between them */
    HALF_LIFE = 240,   /* in pairs; the counts then fit their bytes */
};

static void add_bit(lf_frame_set *set, uint64_t hash) {
    set->words[hash % LF_AUDIT_BITS / 64] |= (uint64_t)1 << hash % 64;
}

static bool has_bit(const lf_frame_set *set, size_t bit) {
    return set->words[bit / 64] >> bit % 64 & 1;
}

lf_frame_set lf_frame_set_of(const lf_stack *stack) {
    lf_frame_set set = {0};
    for (size_t i = 0; i < stack->depth; i++) {
        const lf_stack_frame *frame = &stack->frames[i];
        uint64_t function =
            (uint64_t)frame->first_line << 32 | frame->name.size << 16 | frame->file.size;
        add_bit(&set, lf_hash_word(function, (uint64_t)frame->line));
        add_bit(&set, lf_hash_word(function, UINT64_MAX));
    }
    return set;
}

lf_frame_set lf_frame_set_common(lf_frame_set one, lf_frame_set other) {
    for (size_t i = 0; i < LF_AUDIT_BITS / 64; i++) {
        one.words[i] &= other.words[i];
    }
    return one;
}

void lf_audit_add_sample(lf_audit *audit, lf_frame_set frames) {
    audit->sample = frames;
    audit->samples++;
    audit->has_sample = true;
    audit->has_missed = false;
    audit->unpaired = 0;
}

/* Returns the square of the largest excess. */
static int add_pair(lf_audit *audit, const lf_frame_set *read) {
    int largest = 0;
    bool fades = ++audit->pairs % (HALF_LIFE / 2) == 0 && audit->pairs >= HALF_LIFE;
    for (size_t bit = 0; bit < LF_AUDIT_BITS; bit++) {
        bool in_read = has_bit(read, bit);
        bool in_sample = has_bit(&audit->sample, bit);
        int reads = audit->in_read_alone[bit] + (in_read && !in_sample);
        int samples = audit->in_sample_alone[bit] + (in_sample && !in_read);
        if (reads > samples) {
            int excess = (reads - samples) * (reads - samples) / (reads + samples);
            largest = excess > largest ? excess : largest;
        }
        audit->in_read_alone[bit] = (uint8_t)(reads >> fades);
        audit->in_sample_alone[bit] = (uint8_t)(samples >> fades);
    }
    return largest;
}

static void doubt(lf_audit *audit) {
    audit->verdict = audit->verdict == LF_TICKS_UNFAIR ? LF_TICKS_UNFAIR : LF_TICKS_IN_DOUBT;
    audit->doubted_until = audit->pairs + PAIRS_TO_CLEAR;
    audit->is_unsure = true;
}

void lf_audit_add_read(lf_audit *audit, lf_frame_set frames) {
    if (!audit->has_sample) {
        if (++audit->unpaired >= MAX_UNPAIRED && audit->verdict == LF_TICKS_IN_DOUBT) {
            doubt(audit);
            audit->verdict = LF_TICKS_UNFAIR;
        }
        return;
    }
    audit->has_sample = false;
    int excess = add_pair(audit, &frames);
    if (excess >= DOUBTFUL) {
        doubt(audit);
        audit->verdict = excess >= UNFAIR ? LF_TICKS_UNFAIR : audit->verdict;
    } else if (excess < CLEARED && audit->pairs >= audit->doubted_until) {
        audit->verdict = LF_TICKS_FAIR;
    }
    audit->is_unsure = audit->verdict != LF_TICKS_FAIR || excess >= UNSURE;
}

void lf_audit_add_miss(lf_audit *audit) {
    audit->has_missed = true;
    doubt(audit);
}

bool lf_audit_tolerates_ticks(const lf_audit *audit) {
    return !audit->has_missed && audit->verdict != LF_TICKS_UNFAIR;
}
