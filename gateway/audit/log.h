/* Opens the file that a task's records go to, which other tasks may be appending to as well. */
#pragma once

#include "base/error.h"

struct audit_log {
    int append_fd; /* write-only, so that its holder learns nothing of other tasks */
    int read_fd;   /* starts at what was the end of the file */
};

/* Makes the file with mode 0600 if it is missing. It must be a regular file, and not a symbolic link. The error has no
 * fix, since that depends on who chose the place. */
MUST_USE bool audit_log_open(const char *path, struct audit_log *out, struct error *error);

/* Ends a last line that a full disk or a killed writer left torn, so that the next record has a line of its own. */
MUST_USE bool audit_log_mend(const struct audit_log *log, struct error *error);

void audit_log_close(struct audit_log *log);
