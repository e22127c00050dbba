/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BENCH_WORKLOADS_H
#define BENCH_WORKLOADS_H

#include "bench.h"

/* lock.c */
extern const struct workload solo_workload, lock_workload, permits_workload, idle_workload;
extern const struct workload reentry_workload, read_all_workload, lock_pair_workload;
extern const struct workload new_thread_workload;
/* try.c */
extern const struct workload try_workload;
/* recovery.c */
extern const struct workload recovery_workload;
/* wake_chain.c */
extern const struct workload wake_chain_workload;
/* cond.c */
extern const struct workload ping_pong_workload, broadcast_workload;
/* barrier.c, queue.c */
extern const struct workload barrier_workload, queue_workload, producer_share_workload;
void check_transfer_balance(const struct run *run);
/* messages.c */
extern const struct workload message_workload;
/* trainer.c */
extern const struct workload train_global_workload, train_row_workload;
extern const struct implementation trainer_aqs, trainer_pthread;

#endif /* BENCH_WORKLOADS_H */
