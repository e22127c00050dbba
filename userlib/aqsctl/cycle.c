// SPDX-License-Identifier: MIT
/*
 * Finds deadlocks in the wait-for graph of a snapshot.
 *
 * The search starts by assuming that every wait without a deadline is deadlocked.  It then clears
 * each wait that no deadlocked thread blocks, and repeats until nothing changes.  Every remaining
 * wait has a blocker that also remains, so following the blockers leads into a cycle.
 *
 * A snapshot is not atomic, so on a busy system it can show a cycle that never existed.  A wait is
 * therefore considered only if it began before the snapshot and is still present in a later one.
 * Its thread was then blocked during the whole first snapshot, so the holds shown for it are
 * accurate.
 *
 * A second search also admits the waits of threads that are retrying after timeouts.  The module
 * ends a thread's retry series when it releases something that another thread has waited for, so a
 * thread that backs off never has a series that spans the lifetime of a cycle.
 */
#include "aqsctl.h"

/* Each retrying thread of a cycle must have begun a wait this long after the cycle formed. */
constexpr __s64 MIN_RETRY_NS = 1'000'000'000;

/* A thread or a process.  A process is deadlocked when all of its threads are. */
struct node {
	unsigned int nr_deadlocked;	   /* the thread's waits, or the process's threads */
	GPtrArray *resources;		   /* what it holds, to recheck when it is cleared */
	const struct resource *waiting_on; /* the last resource on which it was found waiting */

	/* These are used after the search, to follow the blockers into cycles. */
	const struct edge *edge;
	const struct node *walk_start; /* the start of the walk that first reached it */
	struct cycle *cycle;
};

/* A synchronization object in the graph. */
struct resource {
	struct object *object;
	struct edge *edges; /* one per listed thread; only deadlocked waiters have a blocker */
	bool pending;	    /* it is in graph.pending */
};

struct graph {
	GHashTable *nodes; /* keyed by TID for a thread, and by negated PID for a process */
	GPtrArray *resources;
	GQueue pending; /* resources to recheck */
	bool admits_retries;
};

/*
 * The deadlocked holders of one object.  @permits has up to two processes, so that a process other
 * than the waiter's can be reported.  @nr_permits is the total that deadlocked processes hold.
 */
struct blockers {
	const struct aqs_thread_info *owner, *reader, *member, *permits[2];
	gint64 nr_permits;
	bool members_may_act, parties_may_leave;
};

static struct node *get_node(struct graph *graph, int key)
{
	struct node *node = g_hash_table_lookup(graph->nodes, GINT_TO_POINTER(key));

	if (!node) {
		node = g_new0(struct node, 1);
		node->resources = g_ptr_array_new();
		g_hash_table_insert(graph->nodes, GINT_TO_POINTER(key), node);
	}
	return node;
}

static void node_free(void *data)
{
	struct node *node = data;

	g_ptr_array_unref(node->resources);
	g_free(node);
}

static void resource_free(void *data)
{
	struct resource *resource = data;

	g_free(resource->edges);
	g_free(resource);
}

/* Hidden and dead threads are listed with TID 0, whose node is never deadlocked. */
static bool is_deadlocked(struct graph *graph, const struct aqs_thread_info *holder)
{
	if (holder->role != AQS_ROLE_PERMITS)
		return get_node(graph, holder->tid)->nr_deadlocked;
	return get_node(graph, holder->tid)->nr_deadlocked &&
	       get_node(graph, -holder->pid)->nr_deadlocked == holder->threads;
}

static void schedule_recheck(struct graph *graph, struct resource *resource)
{
	if (!resource->pending)
		g_queue_push_tail(&graph->pending, resource);
	resource->pending = true;
}

static void schedule_held_resources(struct graph *graph, struct node *node)
{
	for (guint i = 0; i < node->resources->len; i++)
		schedule_recheck(graph, node->resources->pdata[i]);
	g_ptr_array_set_size(node->resources, 0);
}

/* Record that @waiter's wait can end, and recheck what its thread and process hold. */
static void clear_wait(struct graph *graph, const struct aqs_thread_info *waiter)
{
	struct node *thread = get_node(graph, waiter->tid);
	struct node *process = get_node(graph, -waiter->pid);

	if (--thread->nr_deadlocked)
		return;
	process->nr_deadlocked--;
	schedule_held_resources(graph, thread);
	schedule_held_resources(graph, process);
}

/*
 * Whether the owner of @object can run application code while it holds it.  In the other types the
 * owner field is an internal lock, which a thread takes briefly, even during a wait.
 */
static bool has_persistent_owner(const struct object *object)
{
	return object->info.type == AQS_TYPE_MUTEX || object->info.type == AQS_TYPE_RWLOCK ||
	       object->info.type == AQS_TYPE_BARRIER || object->info.type == AQS_TYPE_FUTURE;
}

static void add_blocker(struct blockers *blockers, const struct object *object,
			const struct aqs_thread_info *holder)
{
	switch (holder->role) {
	case AQS_ROLE_OWNER:
		if (has_persistent_owner(object))
			blockers->owner = holder;
		break;
	case AQS_ROLE_READER:
		blockers->reader = holder;
		break;
	case AQS_ROLE_MEMBER:
		blockers->member = holder;
		break;
	case AQS_ROLE_PERMITS:
		blockers->permits[!!blockers->permits[0]] = holder;
		blockers->nr_permits += holder->value;
		break;
	}
}

static struct blockers find_blockers(struct graph *graph, const struct resource *resource)
{
	const struct object *object = resource->object;
	/*
	 * A dead member ends the waits on a latch or barrier by breaking it.  A queue does not
	 * break while it has other producers.
	 */
	struct blockers blockers = {
		.members_may_act = object->info.dead_members && object->info.type != AQS_TYPE_QUEUE,
	};

	/* The snapshot lists an object's waiters before its holders. */
	for_each_thread(thread, object) {
		struct node *node = get_node(graph, thread->tid);

		if (thread->role == AQS_ROLE_PARTY &&
		    (thread->flags & (AQS_INFO_TIMED | AQS_INFO_HIDDEN)))
			blockers.parties_may_leave = true;

		/*
		 * Ignore the hold of a thread that also waits on this object.  It is a barrier
		 * member that has arrived, a thread whose failed attempt on a read-write lock
		 * briefly appears as a hold, or a thread whose latest retry has succeeded.
		 */
		if (thread->role == AQS_ROLE_PARTY ||
		    (is_waiter(thread) && (object->info.type == AQS_TYPE_RWLOCK ||
					   object->info.listing == AQS_LISTING_RETRY)))
			node->waiting_on = resource;
		if (is_waiter(thread) || node->waiting_on == resource)
			continue;

		if (is_deadlocked(graph, thread))
			add_blocker(&blockers, object, thread);
		else if (thread->role == AQS_ROLE_MEMBER)
			blockers.members_may_act = true;
	}
	return blockers;
}

/*
 * Return a deadlocked holder that blocks @edge's waiter, or nullptr.  One deadlocked holder of a
 * lock is enough, whereas members block the waiter only if all of them are deadlocked.
 */
static const struct aqs_thread_info *find_blocking_holder(const struct blockers *blockers,
							  const struct edge *edge)
{
	const struct aqs_thread_info *waiter = edge->waiter;
	const struct aqs_thread_info *const *permits = blockers->permits;
	bool is_party = waiter->role == AQS_ROLE_PARTY;

	if ((waiter->flags & AQS_INFO_READY) || (is_party && blockers->parties_may_leave))
		return nullptr;
	if (blockers->owner)
		return blockers->owner;
	if (blockers->reader && !(waiter->flags & AQS_INFO_SHARED))
		return blockers->reader;
	if (permits[0] && edge->object->info.value - blockers->nr_permits < waiter->value)
		return permits[1] && permits[0]->pid == waiter->pid ? permits[1] : permits[0];
	if (!blockers->members_may_act && (is_party || edge->object->info.queue == AQS_VALUE_QUEUE))
		return blockers->member;
	return nullptr;
}

/* Update the blocker of each deadlocked waiter on @resource, and clear those that have none. */
static void recheck_resource(struct graph *graph, struct resource *resource)
{
	struct blockers blockers = find_blockers(graph, resource);
	const struct aqs_thread_info *ahead = nullptr;

	for (guint i = 0; i < resource->object->info.nr_threads; i++) {
		struct edge *edge = &resource->edges[i];
		const struct aqs_thread_info *waiter = edge->waiter;

		if (!edge->blocker)
			continue;
		edge->blocker = find_blocking_holder(&blockers, edge) ?: ahead;
		if (!edge->blocker)
			clear_wait(graph, waiter);
		else if (waiter->role == AQS_ROLE_WAITER &&
			 !(waiter->flags & (AQS_INFO_SHARED | AQS_INFO_SUSPENDED | AQS_INFO_TIMED)))
			ahead = waiter; /* Later waiters cannot overtake it. */
	}
}

static guint hash_wait(const void *key)
{
	const struct aqs_thread_info *waiter = key;

	return waiter->tid;
}

/* All the waits of one retry series count as the same wait. */
static gboolean is_same_wait(const void *a, const void *b)
{
	const struct aqs_thread_info *x = a, *y = b;

	if (x->tid != y->tid || x->retry_start != y->retry_start)
		return false;
	return x->timeouts || (x->enqueue_time == y->enqueue_time && x->flags == y->flags);
}

/*
 * Return the set of the waits in @later that may have lasted since @snapshot.  A thread that is
 * between two retries may have given up, unless it has waited again since @snapshot.
 */
static GHashTable *collect_waits(const struct snapshot *snapshot, const struct snapshot *later)
{
	GHashTable *waits = g_hash_table_new(hash_wait, is_same_wait);

	for (guint i = 0; i < later->objects->len; i++) {
		const struct object *object = later->objects->pdata[i];

		for_each_thread(thread, object)
			if (is_waiter(thread) &&
			    (object->info.listing != AQS_LISTING_RETRY || later == snapshot ||
			     thread->enqueue_time > snapshot->start_time))
				g_hash_table_add(waits, (void *)thread);
	}
	return waits;
}

/* Return when @waiter began to wait or, if it is retrying, when it first did. */
static __s64 get_wait_start(const struct aqs_thread_info *waiter)
{
	return waiter->timeouts ? waiter->retry_start : waiter->enqueue_time;
}

/*
 * Whether @thread's wait can be part of a deadlock.  A suspended waiter is excluded unless it is
 * stopped, because its signal handler can release locks or longjmp() out of the wait.  A
 * thread in poll() or aqs_wait_any() is excluded because another object can end its wait.
 */
static bool may_be_deadlocked(const struct graph *graph, const struct snapshot *snapshot,
			      const struct aqs_thread_info *thread)
{
	if ((thread->flags & AQS_INFO_TIMED) && !(graph->admits_retries && thread->timeouts))
		return false;
	return is_waiter(thread) && get_wait_start(thread) < snapshot->start_time &&
	       !(thread->flags & (AQS_INFO_HIDDEN | AQS_INFO_POLL | AQS_INFO_WAIT_ANY)) &&
	       (thread->flags & (AQS_INFO_SUSPENDED | AQS_INFO_STOPPED)) != AQS_INFO_SUSPENDED;
}

static void add_resource(struct graph *graph, const struct snapshot *snapshot,
			 struct object *object, GHashTable *persistent_waits)
{
	struct resource *resource = g_new0(struct resource, 1);

	resource->object = object;
	resource->edges = g_new0(struct edge, object->info.nr_threads);
	g_ptr_array_add(graph->resources, resource);
	schedule_recheck(graph, resource);

	for_each_thread(thread, object) {
		int key = thread->role == AQS_ROLE_PERMITS ? -thread->pid : thread->tid;
		struct node *node = get_node(graph, key);

		if (!is_waiter(thread))
			g_ptr_array_add(node->resources, resource);
		if (!may_be_deadlocked(graph, snapshot, thread) ||
		    !g_hash_table_contains(persistent_waits, thread))
			continue;
		/* Mark the wait as deadlocked with a placeholder blocker, until it is rechecked. */
		resource->edges[thread - object->threads] = (struct edge){ object, thread, thread };
		if (!node->nr_deadlocked++)
			get_node(graph, -thread->pid)->nr_deadlocked++;
	}
}

static struct node *get_blocker_node(struct graph *graph, const struct node *node)
{
	return get_node(graph, node->edge->blocker->tid);
}

/*
 * Build the cycle that contains @member.  It starts at the lowest TID, so that the same deadlock is
 * always printed in the same way.
 */
static struct cycle *build_cycle(struct graph *graph, struct node *member)
{
	struct cycle *cycle = g_new0(struct cycle, 1);
	struct node *node, *first = member;

	for (node = get_blocker_node(graph, member); node != member;
	     node = get_blocker_node(graph, node))
		if (node->edge->waiter->tid < first->edge->waiter->tid)
			first = node;
	cycle->edges = g_array_new(false, false, sizeof(struct edge));
	for (node = first; !node->cycle; node = get_blocker_node(graph, node)) {
		node->cycle = cycle;
		cycle->is_retrying |= node->edge->waiter->timeouts != 0;
		g_array_append_vals(cycle->edges, node->edge, 1);
	}
	return cycle;
}

static void cycle_free(void *data)
{
	struct cycle *cycle = data;

	g_array_unref(cycle->edges);
	g_free(cycle);
}

/*
 * Follow the blockers from @start.  Add the cycle that they reach to @cycles if it is new, and
 * count the threads on the way as blocked behind it.
 */
static void follow_blockers(struct graph *graph, struct node *start, GPtrArray *cycles)
{
	struct cycle *cycle;
	struct node *end;

	for (end = start; !end->walk_start; end = get_blocker_node(graph, end))
		end->walk_start = start;
	cycle = end->cycle;
	if (!cycle) {
		cycle = build_cycle(graph, end);
		g_ptr_array_add(cycles, cycle);
	}
	for (struct node *node = start; !node->cycle; node = get_blocker_node(graph, node)) {
		node->cycle = cycle;
		cycle->nr_blocked++;
	}
}

static int compare_cycles(const void *a, const void *b)
{
	const struct cycle *x = *(struct cycle *const *)a, *y = *(struct cycle *const *)b;

	return g_array_index(x->edges, struct edge, 0).waiter->tid -
	       g_array_index(y->edges, struct edge, 0).waiter->tid;
}

static GPtrArray *collect_cycles(struct graph *graph)
{
	g_autoptr(GPtrArray) deadlocked_nodes = g_ptr_array_new();
	GPtrArray *cycles = g_ptr_array_new_with_free_func(cycle_free);

	for (guint i = 0; i < graph->resources->len; i++) {
		const struct resource *resource = graph->resources->pdata[i];

		for (guint j = 0; j < resource->object->info.nr_threads; j++) {
			struct node *node;

			if (!resource->edges[j].blocker)
				continue;
			node = get_node(graph, resource->edges[j].waiter->tid);
			node->edge = &resource->edges[j];
			g_ptr_array_add(deadlocked_nodes, node);
		}
	}
	for (guint i = 0; i < deadlocked_nodes->len; i++)
		follow_blockers(graph, deadlocked_nodes->pdata[i], cycles);
	return cycles;
}

static GPtrArray *search_graph(const struct snapshot *snapshot, GHashTable *persistent_waits,
			       bool admits_retries)
{
	g_autoptr(GHashTable) nodes = g_hash_table_new_full(nullptr, nullptr, nullptr, node_free);
	g_autoptr(GPtrArray) resources = g_ptr_array_new_with_free_func(resource_free);
	struct graph graph = {
		.nodes = nodes,
		.resources = resources,
		.admits_retries = admits_retries,
	};
	struct resource *resource;

	for (guint i = 0; i < snapshot->objects->len; i++)
		add_resource(&graph, snapshot, snapshot->objects->pdata[i], persistent_waits);
	while ((resource = g_queue_pop_head(&graph.pending))) {
		resource->pending = false;
		recheck_resource(&graph, resource);
	}
	return collect_cycles(&graph);
}

/* Return when the last thread of @cycle began to wait or to retry. */
__s64 get_cycle_start(const struct cycle *cycle)
{
	__s64 start = 0;

	for_each_edge(edge, cycle)
		start = MAX(start, get_wait_start(edge->waiter));
	return start;
}

/* Whether to report the retrying @cycle.  The threads in @reported_tids are in other cycles. */
static bool is_reportable(const struct cycle *cycle, GHashTable *reported_tids)
{
	__s64 min_enqueue_time = get_cycle_start(cycle) + MIN_RETRY_NS;

	for_each_edge(edge, cycle)
		if ((edge->waiter->timeouts && edge->waiter->enqueue_time < min_enqueue_time) ||
		    g_hash_table_contains(reported_tids, GINT_TO_POINTER(edge->waiter->tid)))
			return false;
	return true;
}

/*
 * Return the deadlock cycles, which point into @snapshot.  Only waits that are also in @later
 * count.  If @later is @snapshot itself, the cycles are unconfirmed candidates.
 */
GPtrArray *find_cycles(const struct snapshot *snapshot, const struct snapshot *later)
{
	g_autoptr(GHashTable) persistent_waits = collect_waits(snapshot, later);
	g_autoptr(GPtrArray) with_retries = search_graph(snapshot, persistent_waits, true);
	g_autoptr(GHashTable) reported_tids = g_hash_table_new(nullptr, nullptr);
	GPtrArray *cycles = search_graph(snapshot, persistent_waits, false);

	for (guint i = 0; i < cycles->len; i++)
		for_each_edge(edge, (const struct cycle *)cycles->pdata[i])
			g_hash_table_add(reported_tids, GINT_TO_POINTER(edge->waiter->tid));
	for (guint i = with_retries->len; i--;) {
		const struct cycle *cycle = with_retries->pdata[i];

		if (cycle->is_retrying && is_reportable(cycle, reported_tids))
			g_ptr_array_add(cycles, g_ptr_array_steal_index_fast(with_retries, i));
	}
	g_ptr_array_sort(cycles, compare_cycles);
	return cycles;
}
