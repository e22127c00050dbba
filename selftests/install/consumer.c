// SPDX-License-Identifier: GPL-2.0-only
/* A correct program that uses <aqs.h>, valid as C and as C++.  main() needs no module. */
#include <aqs.h>

static aqs_mutex_t lock;
static aqs_cond_t balance_changed = AQS_COND_INIT;
static int balance AQS_GUARDED_BY(lock);

static aqs_rwlock_t table_lock = AQS_RWLOCK_INIT(AQS_FAIR);
static int entry AQS_GUARDED_BY(table_lock);

static void repair_balance(void) AQS_REQUIRES(lock)
{
	balance = 0;
	aqs_mutex_consistent(&lock);
}

int debit_balance(int amount)
{
	int rc = aqs_mutex_lock(&lock);

	if (!AQS_HELD(rc))
		return rc;
	if (rc == EOWNERDEAD)
		repair_balance();
	while (!rc && balance < amount)
		rc = aqs_cond_wait_until(&balance_changed, &lock,
					 AQS_DEADLINE(AQS_IN_MS(100), AQS_NO_INTERRUPT));
	if (!rc)
		balance -= amount;
	aqs_mutex_unlock(&lock);
	return rc;
}

void try_credit_balance(int amount)
{
	if (AQS_HELD(aqs_mutex_trylock(&lock))) {
		balance += amount;
		aqs_mutex_unlock(&lock);
	}
}

int read_entry(void)
{
	int value;

	if (!AQS_HELD(aqs_rwlock_rdlock(&table_lock)))
		return -1;
	value = entry;
	aqs_rwlock_rdunlock(&table_lock);
	return value;
}

int acquire_and_release(aqs_sem_t *sem)
{
	int rc = aqs_sem_acquire(sem, 1);

	return rc ? rc : aqs_sem_release(sem, 1);
}

int acquire_before_deadline(aqs_sync_t *sync, const struct aqs_rules *rules)
{
	return aqs_sync_acquire_until(sync, rules, 1, AQS_IN_MS(100));
}

int main(void)
{
	static aqs_latch_t latch = AQS_LATCH_INIT(2);

	if (aqs_get_version() != AQS_VERSION_NUMBER || aqs_latch_count(&latch) != 2)
		return 1;
	return aqs_latch_init(&latch, 3) || aqs_latch_count(&latch) != 3;
}
