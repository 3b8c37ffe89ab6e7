/* The owner's end of the links to its workers. It never waits for one but in `lf_hub_collect`, and
 * there not for long. On the server thread, or while it is paused. */
#ifndef LF_CLUSTER_HUB_H
#define LF_CLUSTER_HUB_H

#include "base/poll_set.h"
#include "cluster/message.h"
#include "cluster/process_table.h"
#include "server.h"
#include "store/store.h"

typedef struct lf_hub lf_hub;

/* Whatever it points to must outlive the hub. */
typedef struct {
    const lf_ticket *ticket;
    lf_budget *budget;
    lf_process_table *processes;
    const atomic_bool *pausing;
    struct lf_call_queue *calls;

    void *context;
    void (*take)(void *context, lf_bytes batch);
    void (*end)(void *context, uint32_t pid); /* after its last batch */
} lf_hub_config;

/* NULL, with errno; that is EADDRINUSE if the family has an owner. */
lf_hub *lf_hub_new(const lf_hub_config *config);

/* The workers find themselves without an owner. Accepts NULL. */
void lf_hub_free(lf_hub *hub);

/* For a forked child: only closes descriptors. */
void lf_hub_abandon(lf_hub *hub);

/* True if the host has closed our descriptors. */
bool lf_hub_is_lost(const lf_hub *hub);

/* Each goes to every worker, now and to come. The failover settings must last until the next is
 * set. */
void lf_hub_order(lf_hub *hub, lf_orders orders);
void lf_hub_set_failover(lf_hub *hub, const lf_failover_settings *failover);

/* The sum of the workers' own, as of their last batches. */
double lf_hub_cpu_share(const lf_hub *hub);

void lf_hub_watch(lf_hub *hub, lf_poll_set *watch);
void lf_hub_turn(lf_hub *hub, const lf_poll_set *watch);

/* --- questions.c: ask, do something else meanwhile, and collect --- */

/* Takes in what has come. Returns how many workers there are; `lf_hub_pid` then names each, or
 * gives 0 for one that cannot be asked. These numbers hold until the next turn. */
uint32_t lf_hub_count(lf_hub *hub);
uint32_t lf_hub_pid(const lf_hub *hub, uint32_t worker);

/* Asks for a batch of all up to now. The answer to a listing or a dump is held. */
void lf_hub_ask(lf_hub *hub, uint32_t worker, lf_wanted wanted);

/* Waits for the answers. A worker that misses the time counts as silent, and is not asked again
 * until it has answered. */
void lf_hub_collect(lf_hub *hub);

/* Takes a held answer, or nothing. It is valid until the next call of any other function here, and
 * must be taken before that. */
lf_bytes lf_hub_answer(lf_hub *hub, uint32_t worker);

/* --- farewell.c: each takes a bounded time --- */

/* Tells the workers to stop for good. */
void lf_hub_dismiss(lf_hub *hub);

/* Names the oldest worker that answers as the successor, and leaves it the history. */
void lf_hub_hand_off(lf_hub *hub, lf_store *store);

#endif
