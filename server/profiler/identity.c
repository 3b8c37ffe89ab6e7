#include "profiler/identity.h"

#include "model/release.h"

void lf_own_identity_set(lf_own_identity *self, const lf_identity_options *options,
                         const char *command, lf_time started) {
    self->options = *options;
    self->options.service[LF_SERVICE_SIZE - 1] = '\0';
    memset(self->options.tags + LF_TAGS_SIZE - 3, 0, 3); /* ends a key, its value and the list */
    uint32_t count = 0;
    for (const char *key = self->options.tags; *key && count < LF_MAX_TAGS; count++) {
        self->tags[count] = (lf_label){key, lf_word_after(key)};
        key = lf_word_after(self->tags[count].value);
    }
    self->identity = (lf_identity){
        .service = *self->options.service ? self->options.service : command,
        .host = uname(&self->machine) ? "" : self->machine.nodename,
        .version = LF_RELEASE,
        .tags = self->tags,
        .tag_count = count,
        .started = started,
    };
}
