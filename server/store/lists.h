/* Copies the lists out of the store: threads, tasks and findings. Inside the store; server thread
 * only. See query.h for what each holds. */
#ifndef LF_STORE_LISTS_H
#define LF_STORE_LISTS_H

#include "store/query.h"
#include "store/reader.h"

/* With the DUMP records among `records`, which have been read through. */
lf_status lf_build_thread_list(const lf_reader *reader, lf_bytes records, lf_budget *budget,
                               lf_profile **profile);

/* Of the listing in a batch that has been read through. */
lf_status lf_build_task_list(const lf_reader *reader, lf_page page, lf_budget *budget,
                             lf_profile **profile);

#endif
