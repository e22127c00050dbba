// SPDX-License-Identifier: MIT
/* counter FILE: increment a counter that any number of processes share. */
#include <aqs.h>
#include <error.h>
#include <stdio.h>

struct counter {
	aqs_mutex_t lock;
	unsigned int value;
};

int main(int argc, char **argv)
{
	struct counter *counter;
	int rc;

	if (argc != 2)
		error(2, 0, "usage: counter FILE");
	rc = aqs_open(argv[1], 0600, sizeof(*counter), NULL, NULL, (void **)&counter);
	if (rc)
		error(1, rc, "cannot open %s", argv[1]);

	rc = aqs_mutex_lock(&counter->lock);
	if (!AQS_HELD(rc))
		error(1, rc, "cannot lock the counter");
	if (rc == EOWNERDEAD) /* A holder died, but a single integer needs no repair. */
		aqs_mutex_consistent(&counter->lock);
	printf("%u\n", ++counter->value);
	return aqs_mutex_unlock(&counter->lock);
}
