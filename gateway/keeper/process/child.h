/* Starts other programs with nothing but what they are given: no stray descriptor, ignored signal or blocked one. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/error.h"

struct child_program {
    const char *path;
    const char *const *argv, *const *environment; /* each ends with NULL */
    int output;                                   /* standard output, or -1 for /dev/null */
    int channel;                                  /* becomes descriptor 3, or -1 */
    bool is_quiet;                                /* standard error is /dev/null, and not ours */
    bool has_own_session;                         /* so that the terminal's signals do not reach it */
    int input;                                    /* standard input, or 0 for /dev/null */
};

/* It runs in "/". */
MUST_USE bool child_start(const struct child_program *program, pid_t *out, struct error *error);

/* Gives the wait status. */
int child_reap(pid_t pid);

/* "exited with status 3" or "was killed by SIGKILL", say. */
struct child_fate {
    char text[48];
};
struct child_fate child_describe(int wait_status);

/* As a shell gives it: the status itself, or 128 and the signal. */
int child_exit_status(int wait_status);

MUST_USE bool child_find_own_program(char path[static PATH_MAX], struct error *error);

/* One of lychgate's own processes, and the socket to it. */
struct child {
    pid_t pid;
    int channel;
};

MUST_USE bool child_start_proxy(struct child *out, struct error *error);
MUST_USE bool child_start_shim(struct child *out, struct error *error);

/* Gives the wait status, and leaves a pid of 0. With that pid it does nothing. */
int child_kill(struct child *child);

struct child child_take(struct child *child);

/* Kills it too. */
void child_close(struct child *child);
