// SPDX-License-Identifier: GPL-2.0-only
/* The message queues of aqs and of POSIX.  Each object is a reference that a fork keeps valid. */
#include <aqs.h>
#include <fcntl.h>
#include <mqueue.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "implementations.h"

static int create_aqs_mq(void *object, const struct bench_case *bench_case)
{
	size_t capacity = bench_case->message_capacity, size = bench_case->message_size;
	int flags = MAP_ANONYMOUS | (bench_case->processes ? MAP_SHARED : MAP_PRIVATE);
	void *mq = mmap(nullptr, aqs_mq_bytes(capacity, size), PROT_READ | PROT_WRITE, flags, -1,
			0);

	*(aqs_mq_t **)object = mq;
	return mq == MAP_FAILED ? errno : aqs_mq_init(mq, capacity, size, 0);
}

static int send_aqs_message(void *object, const void *data, size_t size)
{
	return aqs_mq_send(*(aqs_mq_t **)object, data, size);
}

/* A program could read the message in place, but this makes the same copy as the other queues. */
static int receive_aqs_message(void *object, void *buffer, size_t size)
{
	aqs_mq_t *mq = *(aqs_mq_t **)object;
	struct aqs_message message;
	int rc = aqs_mq_receive(mq, &message);

	if (rc)
		return rc;
	memcpy(buffer, message.data, message.size);
	return aqs_mq_ack(mq, &message);
}

const struct implementation libaqs_mq = {
	.name = "aqs",
	.create_message_queue = create_aqs_mq,
	.send = send_aqs_message,
	.receive = receive_aqs_message,
};

/* Without CAP_SYS_RESOURCE, fs.mqueue.msg_max limits the capacity, to 10 by default. */
static int create_posix_mq(void *object, const struct bench_case *bench_case)
{
	struct mq_attr attr = { .mq_maxmsg = bench_case->message_capacity,
				.mq_msgsize = bench_case->message_size };
	mqd_t *mq = object;
	char name[32];

	snprintf(name, sizeof(name), "/aqs-bench-%d", getpid());
	do
		*mq = mq_open(name, O_RDWR | O_CREAT | O_EXCL, 0600, &attr);
	while (*mq < 0 && errno == EINVAL && --attr.mq_maxmsg);
	return *mq < 0 || mq_unlink(name) ? errno : 0;
}

static int send_posix_message(void *object, const void *data, size_t size)
{
	return mq_send(*(mqd_t *)object, data, size, 0) ? errno : 0;
}

static int receive_posix_message(void *object, void *buffer, size_t size)
{
	return mq_receive(*(mqd_t *)object, buffer, size, nullptr) < 0 ? errno : 0;
}

const struct implementation posix_mq = {
	.name = "posix-mq",
	.create_message_queue = create_posix_mq,
	.send = send_posix_message,
	.receive = receive_posix_message,
};
