/* SPDX-License-Identifier: GPL-2.0-only */
/* Running external programs, and a temporary file to pass to them. */
#ifndef SELFTESTS_PROGRAM_H
#define SELFTESTS_PROGRAM_H

#include <stdio.h>
#include <sys/types.h>

struct program {
	pid_t pid;
	FILE *in, *out;
	char line[256];
};

/* Start a program on PATH, with pipes for its input and output. */
#define PROGRAM_START(program, ...) program_start(program, (const char *[]){ __VA_ARGS__, nullptr })

void program_start(struct program *program, const char *const argv[]);

/* Return the program's next line of output, or "" at end of file. */
const char *program_read_line(struct program *program);

/* Close the pipes and reap the program. Returns the same as os_reap(). */
int program_finish(struct program *program);

/* A path in /tmp that is unique to the running test. The file does not exist initially. */
extern char scratch_path[];

void scratch_init_path(void);
void scratch_remove(void);

#endif
