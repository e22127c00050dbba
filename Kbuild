# SPDX-License-Identifier: GPL-2.0-only

include $(src)/uapi/version.mk

obj-m := aqs.o

# In layer order, lowest first: an object may reference only the objects before it.
aqs-y := $(addprefix kmod/, trace.o uaccess.o user.o key.o task.o fence.o spin.o thread.o stall.o \
	wake.o undo_index.o hash.o identity.o death_log.o \
	owner.o owner_waiters.o scan_set.o record.o readers.o permits.o arrivals.o release.o \
	predicate.o wait_queue.o notify.o barrier.o member.o cond.o waiter.o wait.o subscriber.o \
	poll.o park.o cancel.o query.o counters.o history.o remote.o name.o inspect.o \
	inspect_process.o inspect_ioctl.o exit.o probe.o attach.o ioctl.o main.o)

ccflags-y := -I$(src)/uapi -I$(src)/kmod -DAQS_VERSION='"$(AQS_VERSION)"'
