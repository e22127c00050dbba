// SPDX-License-Identifier: GPL-2.0-only
#include <aqs.h>
#include <fcntl.h>
#include <grp.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "raw.h"

thread_local volatile struct aqs_thread_page *thread_page;
volatile struct aqs_undo_table *undo_table;

int raw_get_device(void)
{
	static _Atomic int device = -1;

	if (device < 0)
		device = open("/dev/aqs", O_RDWR | O_CLOEXEC);
	MUST(device >= 0);
	return device;
}

int raw_ioctl(unsigned long request, const volatile void *arg)
{
	int ret = ioctl(raw_get_device(), request, arg);

	return ret < 0 ? -errno : ret;
}

/* This needs no lock, because a process's first thread attaches before it creates others. */
__u64 raw_attach(void)
{
	static thread_local pid_t attached_tid;
	static pid_t attached_pid;

	if (attached_pid != getpid()) {
		attached_pid = getpid();
		undo_table = os_map(PAGE, false);
	}
	if (attached_tid != gettid()) {
		attached_tid = gettid();
		thread_page = os_map(PAGE, false);
		MUST(!RAW(ATTACH, attach, .thread_page = address_of(thread_page),
			  .undo_table = address_of(undo_table), .abi = AQS_ABI_VERSION));
	}
	return thread_page->id;
}

/* Replacements for the two libaqs functions that actor.c calls. */

aqs_thread_t aqs_self(void)
{
	return raw_attach();
}

const struct timespec *aqs_deadline_in_ms(struct timespec *deadline, int64_t ms)
{
	int64_t ns = os_get_time_ns(CLOCK_MONOTONIC) + ms * NS_PER_MS;

	*deadline = (struct timespec){ ns / NS_PER_SEC, ns % NS_PER_SEC };
	return deadline;
}

int raw_set_user(uid_t user)
{
	return setgroups(0, nullptr) || setgid(user) || setuid(user) ? -errno : 0;
}

int raw_count(const volatile void *object, enum aqs_count_kind kind)
{
	return RAW(COUNT, count, .object = address_of(object), .kind = kind);
}

int raw_member(const volatile void *group, enum aqs_queue_kind queue, enum aqs_member_op op)
{
	return RAW(MEMBER, member, .object = address_of(group), .queue = queue, .op = op);
}

int raw_barrier(const volatile void *barrier, enum aqs_barrier_op op)
{
	return RAW(BARRIER, barrier_request, .object = address_of(barrier), .op = op);
}

int raw_wait(const volatile void *object, enum aqs_predicate_kind kind, int value, __u32 flags)
{
	return RAW(WAIT, wait,
		   .predicate = { .object = address_of(object), .value = value, .kind = kind },
		   .deadline = AQS_FOREVER, .flags = flags);
}

int raw_end_lease(const volatile void *object)
{
	return RAW(END_LEASE, end_lease, .object = address_of(object));
}

int raw_take_ownership(volatile struct aqs_object *object)
{
	thread_page->held = address_of(object);
	return __sync_bool_compare_and_swap(&object->owner, 0, thread_page->id) ? 0 : -EBUSY;
}

static int notify_release(const volatile void *object)
{
	return thread_page->waiter_bits & AQS_WAITER_BIT(address_of(object)) ?
		       raw_ioctl(AQS_IOC_RELEASED, object) :
		       0;
}

int raw_release_ownership(volatile struct aqs_object *object)
{
	__atomic_store_n(&object->owner, 0, __ATOMIC_RELEASE);
	thread_page->held = 0;
	return notify_release(object);
}

int raw_cond_wait(volatile struct aqs_object *lock, const volatile void *cond, __u32 flags)
{
	MUST((flags & AQS_WAIT_RESUME) || !raw_take_ownership(lock));
	return RAW(WAIT, wait, .predicate.object = address_of(lock), .cond = address_of(cond),
		   .deadline = AQS_FOREVER, .flags = flags);
}

int raw_arrive(volatile struct aqs_cyclic_barrier *barrier)
{
	MUST(!raw_barrier(barrier, AQS_BARRIER_ASSIGN_SLOT));
	thread_page->arrival = AQS_ARRIVAL(barrier->group.object.value, barrier->arrival_count + 1,
					   0);
	barrier->arrival_count++;
	return 0;
}

int raw_arrive_and_wait(volatile struct aqs_cyclic_barrier *barrier, __u32 flags)
{
	int round = barrier->group.object.value;

	raw_arrive(barrier);
	return raw_wait(barrier, AQS_PREDICATE_CHANGE, round, flags | AQS_WAIT_PARTY);
}

int raw_complete_round(volatile struct aqs_cyclic_barrier *barrier)
{
	int ret = raw_barrier(barrier, AQS_BARRIER_CHECK);

	barrier->arrival_count = 0;
	return ret ?: raw_publish(&barrier->group.object, barrier->group.object.value + 1);
}

int raw_publish(volatile struct aqs_object *object, int value)
{
	__atomic_store_n(&object->value, value, __ATOMIC_SEQ_CST);
	return __atomic_exchange_n(&object->wake, 0, __ATOMIC_SEQ_CST) ?
		       raw_ioctl(AQS_IOC_WAKE, object) :
		       0;
}

int raw_set_read_record(volatile void *object)
{
	static thread_local __u32 record_index;
	volatile struct aqs_read_record *record = &thread_page->records[record_index];
	volatile struct aqs_write_lock *lock = object;
	uintptr_t old_address = record->address;
	__u32 group = thread_page->own_lock_group;

	if (lock && !lock->id)
		lock->id = (__u64)group << 32 | (__u32)thread_page->id;
	__atomic_store_n(&record->address, 0, __ATOMIC_RELEASE);
	record->word = 0;
	if (lock) {
		record_index = AQS_READ_BUCKET(lock->id);
		record = &thread_page->records[record_index];
		record->word = (__u32)lock->id;
		__atomic_store_n(&record->address, address_of(lock), __ATOMIC_RELEASE);
	}
	MUST(!lock || thread_page->reader_registered ||
	     !raw_ioctl(AQS_IOC_REGISTER_READER, &group));
	return old_address ? notify_release((void *)old_address) : 0;
}

int raw_set_undo_record(volatile void *object, int count)
{
	volatile struct aqs_undo_sem *sem = object;

	if (!sem->id)
		sem->id = thread_page->id | 1;
	undo_table->records[0].address = address_of(sem);
	undo_table->records[0].word =
		(struct aqs_undo_record){ .count = count, .id = sem->id }.word;
	return RAW(REGISTER_UNDO, register_undo, .index = 0, .id = sem->id);
}
