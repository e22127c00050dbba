// SPDX-License-Identifier: GPL-2.0-only
/*
 * One test for each validation of an ioctl argument. Each corrupts one field of a valid call, and
 * checks that the call returns the documented errno, that no state changes, and that the valid call
 * then succeeds.
 */
#include "raw.h"
#include "fixture.h"

/* Placeholders for invalid addresses, which get_invalid_values() resolves. */
enum {
	MISALIGNED = -1000,
	INACCESSIBLE, /* PROT_NONE, unmapped, kernel and read-only memory */
	TRUNCATED,    /* a shared mapping, past the end of its file */
	STRADDLING,   /* all but the first 8 bytes are inaccessible */
	SHARED,
};

enum call {
	VERSION,
	ATTACH,
	PARK,
	UNPARK,
	INTERRUPT,
	WAIT,
	WAIT_WRITE,
	WAIT_COUNT,
	WAIT_CHANGE,
	WAIT_COND,
	WAIT_PARTY,
	END_LEASE,
	WAKE,
	SIGNAL,
	INCONSISTENT,
	BROADCAST,
	BARRIER,
	ASSIGN_SLOT,
	CANCEL,
	IS_STALLED,
	MEMBER,
	OWNER,
	DEATH,
	COUNT,
	POLLFD,
	ANY,
	REGISTER_READER,
	REGISTER_UNDO,
	IS_COPY,
};

struct ioctl_args {
	unsigned long request;
	__u64 pointer; /* the third argument of ioctl() */
	union {
		__u64 id;
		struct aqs_version version;
		struct aqs_attach attach;
		struct aqs_park_wait park;
		struct aqs_wait wait;
		struct aqs_end_lease end_lease;
		struct aqs_barrier_request barrier;
		struct aqs_cancel cancel;
		struct aqs_member member;
		struct aqs_owner owner;
		struct aqs_death_query death;
		struct aqs_count count;
		struct aqs_wait_any any;
		__u32 lock_group;
		struct aqs_register_undo register_undo;
		struct aqs_is_copy is_copy;
	};
	struct aqs_predicate predicate;
	int result; /* of the valid call: an error, or 0 for any success */
};

/* The state that a rejected call must not modify. */
struct state {
	struct aqs_group lock; /* owned by the caller; A waits on @cond with it */
	struct aqs_object cond;
	struct aqs_object count; /* the caller has a fair lease on it, in slot 0 */
	struct aqs_group free;
	struct aqs_cyclic_barrier barrier; /* owned by the caller */
};

FIXTURE(validation)
{
	struct state *state;
	char *pages; /* writable, inaccessible, read-only, unmapped, and two more writable */
};

FIXTURE_VARIANT(validation)
{
	enum call call;
	size_t offset, size;
	int64_t value;
	int error;
};

#define INVALID_FIELD(name, call, field, value, error)                                             \
	FIXTURE_VARIANT_ADD(validation, name)                                                      \
	{                                                                                          \
		call, offsetof(struct ioctl_args, field), sizeof(((struct ioctl_args *)0)->field), \
			value, error                                                               \
	}

#define BAD_ARGUMENT(name, call) INVALID_FIELD(name##_argument, call, pointer, INACCESSIBLE, EFAULT)

#define BAD_ADDRESS(name, call, field)                                     \
	INVALID_FIELD(name##_misaligned, call, field, MISALIGNED, EINVAL); \
	INVALID_FIELD(name##_inaccessible, call, field, INACCESSIBLE, EFAULT)

#define BAD_OBJECT(name, call, field)   \
	BAD_ADDRESS(name, call, field); \
	INVALID_FIELD(name##_truncated, call, field, TRUNCATED, EFAULT)

INVALID_FIELD(foreign_request, COUNT, request, _IOW(AQS_IOC_MAGIC + 1, 0x4e, struct aqs_count),
	      ENOTTY);
INVALID_FIELD(unknown_request, COUNT, request, _IOW(AQS_IOC_MAGIC, 0xff, struct aqs_count), ENOTTY);
INVALID_FIELD(smaller_request, COUNT, request, _IOW(AQS_IOC_MAGIC, 0x4e, __u64), ENOTTY);
INVALID_FIELD(huge_request, COUNT, request, _IOW(AQS_IOC_MAGIC, 0x4e, char[8192]), ENOTTY);
INVALID_FIELD(reversed_request, COUNT, request, _IOR(AQS_IOC_MAGIC, 0x4e, struct aqs_count),
	      ENOTTY);

BAD_ARGUMENT(register_reader, REGISTER_READER);
INVALID_FIELD(register_reader_group, REGISTER_READER, lock_group, 1, EINVAL);
BAD_ARGUMENT(register_undo, REGISTER_UNDO);
INVALID_FIELD(register_undo_index, REGISTER_UNDO, register_undo.index, AQS_UNDO_RECORDS, EINVAL);
INVALID_FIELD(register_undo_id, REGISTER_UNDO, register_undo.id, 0, EINVAL);
BAD_ARGUMENT(is_copy, IS_COPY);
BAD_OBJECT(is_copy_object, IS_COPY, is_copy.object);
INVALID_FIELD(is_copy_type, IS_COPY, is_copy.type, AQS_TYPE_MUTEX, EINVAL);
INVALID_FIELD(is_copy_reserved, IS_COPY, is_copy.reserved, 1, EINVAL);

BAD_ADDRESS(inconsistent, INCONSISTENT, pointer);
BAD_ARGUMENT(version, VERSION);
BAD_ARGUMENT(park, PARK);
INVALID_FIELD(park_flags, PARK, park.flags, AQS_WAIT_RESUME, EINVAL);
INVALID_FIELD(park_reserved, PARK, park.reserved, 1, EINVAL);
BAD_ARGUMENT(unpark, UNPARK);
BAD_ARGUMENT(interrupt, INTERRUPT);
INVALID_FIELD(unpark_id, UNPARK, id, 0, ESRCH);
INVALID_FIELD(interrupt_id, INTERRUPT, id, 1, ESRCH);

BAD_ARGUMENT(attach, ATTACH);
BAD_ADDRESS(attach_thread_page, ATTACH, attach.thread_page);
BAD_ADDRESS(attach_undo_table, ATTACH, attach.undo_table);
INVALID_FIELD(attach_thread_page_shared, ATTACH, attach.thread_page, SHARED, EFAULT);
INVALID_FIELD(attach_undo_table_shared, ATTACH, attach.undo_table, SHARED, EFAULT);
INVALID_FIELD(attach_abi, ATTACH, attach.abi, AQS_ABI_VERSION + 1, EPROTO);
INVALID_FIELD(attach_reserved, ATTACH, attach.reserved, 1, EINVAL);

BAD_ARGUMENT(wait, WAIT);
BAD_OBJECT(wait_object, WAIT, wait.predicate.object);
INVALID_FIELD(wait_object_straddling, WAIT, wait.predicate.object, STRADDLING, EFAULT);
INVALID_FIELD(wait_flags, WAIT, wait.flags, 0x80000000, EINVAL);
INVALID_FIELD(wait_slot, WAIT, wait.slot, AQS_WAIT_SLOTS, EINVAL);
INVALID_FIELD(wait_kind, WAIT, wait.predicate.kind, AQS_PREDICATE_CHANGE + 1, EINVAL);
INVALID_FIELD(wait_type, WAIT, wait.predicate.type, AQS_NR_TYPES, EINVAL);
INVALID_FIELD(lock_value, WAIT, wait.predicate.value, 1, EINVAL);
INVALID_FIELD(lock_base, WAIT, wait.predicate.base, 8, EINVAL);
INVALID_FIELD(lock_flags, WAIT, wait.predicate.flags, AQS_PREDICATE_OWNER_DEAD, EINVAL);
INVALID_FIELD(write_value, WAIT_WRITE, wait.predicate.value, 1, EINVAL);
INVALID_FIELD(count_base, WAIT_COUNT, wait.predicate.base, 4, EINVAL);
INVALID_FIELD(count_flags, WAIT_COUNT, wait.predicate.flags, 0x80000000, EINVAL);
INVALID_FIELD(count_owned, WAIT_COUNT, wait.predicate.flags, AQS_PREDICATE_OWNED, EINVAL);
INVALID_FIELD(change_base, WAIT_CHANGE, wait.predicate.base, 8, EINVAL);
INVALID_FIELD(ring_without_base, WAIT_COUNT, wait.predicate.flags, AQS_PREDICATE_RING, EINVAL);
INVALID_FIELD(drain_without_ring, WAIT_COUNT, wait.predicate.flags, AQS_PREDICATE_DRAIN, EINVAL);
INVALID_FIELD(change_flags, WAIT_CHANGE, wait.predicate.flags, AQS_PREDICATE_UNDO, EINVAL);

BAD_OBJECT(cond, WAIT_COND, wait.cond);
INVALID_FIELD(cond_not_owner, WAIT_COND, wait.predicate.object, SHARED, EPERM);
INVALID_FIELD(cond_resume, WAIT_COND, wait.flags, AQS_WAIT_RESUME, ESTALE);
INVALID_FIELD(cond_party, WAIT_COND, wait.flags, AQS_WAIT_PARTY, EINVAL);
INVALID_FIELD(party_fair, WAIT_PARTY, wait.flags, AQS_WAIT_PARTY | AQS_WAIT_FAIR, EINVAL);
INVALID_FIELD(party_kind, WAIT_PARTY, wait.predicate.kind, AQS_PREDICATE_WRITE, EINVAL);

BAD_ARGUMENT(end_lease, END_LEASE);
INVALID_FIELD(end_lease_flags, END_LEASE, end_lease.flags, 0x80000000, EINVAL);
INVALID_FIELD(end_lease_slot, END_LEASE, end_lease.slot, AQS_WAIT_SLOTS, EINVAL);

BAD_ADDRESS(wake, WAKE, pointer);
BAD_ADDRESS(signal, SIGNAL, pointer);
BAD_ADDRESS(broadcast, BROADCAST, pointer);

BAD_ARGUMENT(barrier, BARRIER);
BAD_OBJECT(barrier_object, BARRIER, barrier.object);
INVALID_FIELD(barrier_object_straddling, BARRIER, barrier.object, STRADDLING, EFAULT);
INVALID_FIELD(barrier_not_owner, BARRIER, barrier.object, SHARED, EPERM);
INVALID_FIELD(barrier_op, BARRIER, barrier.op, AQS_BARRIER_ASSIGN_SLOT + 1, EINVAL);
INVALID_FIELD(barrier_slot, BARRIER, barrier.slot, 1, EINVAL);
BAD_OBJECT(assign_slot_object, ASSIGN_SLOT, barrier.object);
INVALID_FIELD(assign_slot_index, ASSIGN_SLOT, barrier.slot, AQS_PARTY_SLOTS, EINVAL);

BAD_ARGUMENT(cancel, CANCEL);
BAD_OBJECT(cancel_object, CANCEL, cancel.object);
INVALID_FIELD(cancel_expected_flags, CANCEL, cancel.expected_flags, 0x100, EINVAL);
INVALID_FIELD(cancel_reserved, CANCEL, cancel.reserved, 1, EINVAL);

BAD_ARGUMENT(is_stalled, IS_STALLED);
INVALID_FIELD(is_stalled_id, IS_STALLED, id, 1, ESRCH);

BAD_ARGUMENT(member, MEMBER);
BAD_OBJECT(member_object, MEMBER, member.object);
INVALID_FIELD(member_object_straddling, MEMBER, member.object, STRADDLING, EFAULT);
INVALID_FIELD(member_queue, MEMBER, member.queue, AQS_COND_QUEUE, EINVAL);
INVALID_FIELD(member_op, MEMBER, member.op, AQS_MEMBER_COUNT + 1, EINVAL);
INVALID_FIELD(member_reserved, MEMBER, member.reserved, 1, EINVAL);

BAD_ARGUMENT(owner, OWNER);
BAD_ADDRESS(owner_object, OWNER, owner.object);
INVALID_FIELD(owner_id, OWNER, owner.id, 0, EINVAL);

BAD_ARGUMENT(count, COUNT);
BAD_ADDRESS(count_object, COUNT, count.object);
BAD_ARGUMENT(death, DEATH);
BAD_ADDRESS(death_object, DEATH, death.object);
INVALID_FIELD(count_kind, COUNT, count.kind, 0x100, EINVAL);
INVALID_FIELD(count_reserved, COUNT, count.reserved, 1, EINVAL);

BAD_ARGUMENT(pollfd, POLLFD);
BAD_ADDRESS(pollfd_object, POLLFD, predicate.object);
INVALID_FIELD(pollfd_kind, POLLFD, predicate.kind, AQS_PREDICATE_CHANGE, EINVAL);
INVALID_FIELD(pollfd_flags, POLLFD, predicate.flags, 0x80000000, EINVAL);

BAD_ARGUMENT(any, ANY);
BAD_OBJECT(any_object, ANY, predicate.object);
INVALID_FIELD(any_predicates, ANY, any.predicates, 0, EFAULT);
INVALID_FIELD(any_kind, ANY, predicate.kind, AQS_PREDICATE_LOCK, EINVAL);
INVALID_FIELD(any_none, ANY, any.count, 0, EINVAL);
INVALID_FIELD(any_too_many, ANY, any.count, AQS_MAX_PREDICATES + 1, EINVAL);
INVALID_FIELD(any_flags, ANY, any.flags, AQS_WAIT_RESUME, EINVAL);

static void prepare_wait(struct ioctl_args *args, enum call call, struct state *state)
{
	struct aqs_wait *wait = &args->wait;

	args->request = AQS_IOC_WAIT;
	wait->predicate.object = address_of(&state->free);
	if (call == WAIT_WRITE) {
		wait->predicate.kind = AQS_PREDICATE_WRITE;
	} else if (call == WAIT_COUNT) {
		wait->predicate.kind = AQS_PREDICATE_COUNT;
	} else if (call == WAIT_CHANGE) {
		wait->predicate.kind = AQS_PREDICATE_CHANGE;
		wait->predicate.value = 1;
	} else if (call == WAIT_COND) {
		wait->predicate.object = address_of(&state->lock);
		wait->cond = address_of(&state->cond);
		args->result = -ETIMEDOUT;
	} else if (call == WAIT_PARTY) {
		wait->predicate.object = address_of(&state->barrier);
		wait->predicate.kind = AQS_PREDICATE_CHANGE;
		wait->flags = AQS_WAIT_PARTY;
	}
}

static void prepare_valid_call(struct ioctl_args *args, enum call call, struct state *state,
			       char *unused_pages)
{
	static const unsigned long requests[] = {
		[VERSION] = AQS_IOC_VERSION,
		[ATTACH] = AQS_IOC_ATTACH,
		[PARK] = AQS_IOC_PARK,
		[UNPARK] = AQS_IOC_UNPARK,
		[INTERRUPT] = AQS_IOC_INTERRUPT,
		[END_LEASE] = AQS_IOC_END_LEASE,
		[WAKE] = AQS_IOC_WAKE,
		[SIGNAL] = AQS_IOC_SIGNAL,
		[BROADCAST] = AQS_IOC_BROADCAST,
		[INCONSISTENT] = AQS_IOC_INCONSISTENT,
		[BARRIER] = AQS_IOC_BARRIER,
		[ASSIGN_SLOT] = AQS_IOC_BARRIER,
		[MEMBER] = AQS_IOC_MEMBER,
		[OWNER] = AQS_IOC_OWNER,
		[DEATH] = AQS_IOC_DEATH,
		[COUNT] = AQS_IOC_COUNT,
		[POLLFD] = AQS_IOC_POLLFD,
		[ANY] = AQS_IOC_WAIT_ANY,
		[CANCEL] = AQS_IOC_CANCEL,
		[IS_STALLED] = AQS_IOC_IS_STALLED,
		[REGISTER_READER] = AQS_IOC_REGISTER_READER,
		[REGISTER_UNDO] = AQS_IOC_REGISTER_UNDO,
		[IS_COPY] = AQS_IOC_IS_COPY,
	};
	__u64 free = address_of(&state->free);

	memset(args, 0, sizeof(*args));
	args->request = requests[call];
	args->pointer = address_of(&args->id);
	args->predicate = (struct aqs_predicate){ .object = free, .kind = AQS_PREDICATE_COUNT };

	switch (call) {
	case VERSION:
		break;
	case ATTACH:
		args->attach.thread_page = address_of(unused_pages);
		args->attach.undo_table = address_of(unused_pages + PAGE);
		args->attach.abi = AQS_ABI_VERSION;
		break;
	case DEATH:
		args->death.object = free;
		args->result = -ENODATA;
		break;
	case PARK:
		args->result = -ETIMEDOUT;
		break;
	case UNPARK:
	case INTERRUPT:
	case IS_STALLED:
		args->id = thread_page->id;
		break;
	case WAIT ... WAIT_PARTY:
		prepare_wait(args, call, state);
		break;
	case END_LEASE:
		args->end_lease.object = address_of(&state->count);
		break;
	case WAKE ... BROADCAST:
		args->pointer = address_of(&state->cond);
		break;
	case BARRIER:
	case ASSIGN_SLOT:
		args->barrier.object = address_of(&state->barrier);
		args->barrier.op = call == BARRIER ? AQS_BARRIER_RESET : AQS_BARRIER_ASSIGN_SLOT;
		break;
	case CANCEL:
		args->cancel.object = free;
		break;
	case MEMBER:
		args->member = (struct aqs_member){ .object = free, .op = AQS_MEMBER_JOIN };
		break;
	case OWNER:
		args->owner = (struct aqs_owner){ .object = free, .id = actor_get_id(A) };
		break;
	case COUNT:
		args->count.object = free;
		break;
	case REGISTER_READER:
		args->lock_group = thread_page->own_lock_group;
		break;
	case REGISTER_UNDO:
		args->register_undo.id = 1;
		break;
	case IS_COPY:
		args->is_copy = (struct aqs_is_copy){ free, free, AQS_TYPE_RWLOCK, 0 };
		break;
	case POLLFD:
		args->pointer = address_of(&args->predicate);
		break;
	case ANY:
		args->any = (struct aqs_wait_any){ .predicates = address_of(&args->predicate),
						   .count = 1 };
		break;
	}
}

static int call_ioctl(const struct ioctl_args *args)
{
	return raw_ioctl(args->request, (void *)(uintptr_t)args->pointer);
}

FIXTURE_SETUP(validation)
{
	struct state *state;

	raw_get_device();
	actors_open(true);
	self->state = state = NEW(struct state);
	START_BLOCKED(A, raw_cond_wait, &state->lock.object, &state->cond, 0);
	if (variant->call != ATTACH) {
		state->lock.object.owner = state->barrier.group.object.owner = raw_attach();
		ASSERT_RC(AQS_WOKE_LEASE, raw_wait(&state->count, AQS_PREDICATE_COUNT, 0,
						   AQS_WAIT_LEASE | AQS_WAIT_FAIR));
	}

	self->pages = os_map(6 * PAGE, false);
	memset(self->pages + 4 * PAGE, 0xa5, 2 * PAGE);
	ASSERT_OK(mprotect(self->pages + PAGE, PAGE, PROT_NONE));
	ASSERT_OK(mprotect(self->pages + 2 * PAGE, PAGE, PROT_READ));
	ASSERT_OK(munmap(self->pages + 3 * PAGE, PAGE));
}

FIXTURE_TEARDOWN(validation)
{
	actors_close();
}

/* Store the invalid values for the variant's field in @values, and return their number. */
static int get_invalid_values(const FIXTURE_VARIANT(validation) * variant,
			      const struct ioctl_args *valid_args, char *pages,
			      __u64 values[static 4])
{
	bool is_input_only = variant->offset == offsetof(struct ioctl_args, pointer) &&
			     (_IOC_DIR(valid_args->request) == _IOC_WRITE ||
			      variant->call == ATTACH);

	switch (variant->value) {
	case MISALIGNED:
		values[0] = *(__u64 *)((char *)valid_args + variant->offset) + 4;
		return 1;
	case INACCESSIBLE:
		values[0] = address_of(pages + PAGE);
		values[1] = address_of(pages + 3 * PAGE);
		values[2] = -(__u64)PAGE;
		values[3] = address_of(pages + 2 * PAGE);
		return is_input_only ? 3 : 4;
	case TRUNCATED:
		values[0] = address_of(mmap(nullptr, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED,
					    memfd_create("empty", 0), 0));
		return 1;
	case STRADDLING:
		values[0] = address_of(pages + PAGE - 8);
		return 1;
	case SHARED:
		values[0] = address_of(os_map(PAGE, true));
		return 1;
	default:
		values[0] = variant->value;
		return 1;
	}
}

static void overwrite_field(struct ioctl_args *args, size_t offset, size_t size, __u64 value)
{
	__u32 value32 = value;
	__u16 value16 = value;

	memcpy((char *)args + offset,
	       size == 2 ? (void *)&value16 :
	       size == 4 ? (void *)&value32 :
			   &value,
	       size);
}

TEST_F(validation, invalid_call_fails_without_side_effects)
{
	char *unused_pages = self->pages + 4 * PAGE;
	struct state before = *self->state;
	struct ioctl_args args;
	int count, descriptor_count, result;
	__u64 values[4];

	prepare_valid_call(&args, variant->call, self->state, unused_pages);
	count = get_invalid_values(variant, &args, self->pages, values);
	/* A wait that fails on reading its object has already replaced the wait in its slot. */
	if (args.request == AQS_IOC_WAIT && variant->value >= TRUNCATED && variant->value <= SHARED)
		args.wait.slot = 1;
	descriptor_count = os_count_descriptors();
	for (int i = 0; i < count; i++) {
		overwrite_field(&args, variant->offset, variant->size, values[i]);
		ASSERT_RC(-variant->error, call_ioctl(&args));
	}

	ASSERT_EQ(0, memcmp(&before, self->state, sizeof(before)));
	ASSERT_EQ(descriptor_count, os_count_descriptors());
	for (int i = 0; i < 2 * PAGE; i++)
		ASSERT_EQ((char)0xa5, unused_pages[i]);
	ASSERT_BLOCKED(A);
	if (variant->call != ATTACH) {
		ASSERT_EQ(0, thread_page->permit | thread_page->interrupt);
		ASSERT_EQ(1, raw_count(&self->state->cond, AQS_COUNT_COND_WAITERS));
		/* Ending the lease clears the handoff flag only if slot 0 still holds the lease. */
		ASSERT_OK(raw_end_lease(&self->state->count));
		ASSERT_EQ(0, self->state->count.queued[AQS_VALUE_QUEUE]);
	}

	prepare_valid_call(&args, variant->call, self->state, unused_pages);
	result = call_ioctl(&args);
	ASSERT_RC(args.result, result < 0 ? result : 0);
}

TEST_MAIN
