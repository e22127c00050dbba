// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "os.h"
#include "program.h"

void program_start(struct program *program, const char *const argv[])
{
	int in[2], out[2];

	MUST(!pipe2(in, O_CLOEXEC) && !pipe2(out, O_CLOEXEC));
	program->pid = fork();
	MUST(program->pid >= 0);
	if (!program->pid) {
		MUST(!prctl(PR_SET_PDEATHSIG, SIGKILL));
		MUST(dup2(in[0], STDIN_FILENO) >= 0 && dup2(out[1], STDOUT_FILENO) >= 0);
		MUST(!execvp(argv[0], (char *const *)argv));
	}
	MUST(!close(in[0]) && !close(out[1]));
	program->in = fdopen(in[1], "w");
	program->out = fdopen(out[0], "r");
	MUST(program->in && program->out);
	setlinebuf(program->in);
}

const char *program_read_line(struct program *program)
{
	return fgets(program->line, sizeof(program->line), program->out) ?: "";
}

int program_finish(struct program *program)
{
	int status;

	fclose(program->in);
	status = os_reap(program->pid);
	fclose(program->out);
	return status;
}

char scratch_path[32];

void scratch_init_path(void)
{
	snprintf(scratch_path, sizeof(scratch_path), "/tmp/aqs-test-%08x", arc4random());
}

void scratch_remove(void)
{
	unlink(scratch_path);
}
