/* How a service's replicas differ, as text for a terminal. It goes before their merged report. Any
 * thread. */
#ifndef LF_FORMATS_TEXT_REPLICAS_H
#define LF_FORMATS_TEXT_REPLICAS_H

#include "formats/text/layout.h"
#include "model/whole_profile.h"

/* Each of the `count` replicas has a name. Without memory, the page's buffer has failed. */
void lf_text_replicas(lf_page_writer *page, const lf_whole_profile *replicas,
                      const char *const *names, uint32_t count, lf_mode mode);

#endif
