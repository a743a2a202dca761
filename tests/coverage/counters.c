/* Keeps gcov's counters in a file that all of a program's processes map as they start. gcov would write them at exit,
 * which a process that is confined, or killed, never gets to do. Only `make coverage` links this. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

extern char counters_start[], counters_end[];

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void __gcov_dump(void);
void __wrap___gcov_exit(void);

/* Each exit would add the shared counts once more. */
void __wrap___gcov_exit(void)
{
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* With SAVE_COUNTERS set, the program only makes the file if it is missing, and writes its counts out for gcov. */
__attribute__((constructor)) static void share_counters(void)
{
    size_t size = (uintptr_t)counters_end - (uintptr_t)counters_start;
    bool is_saving = getenv("SAVE_COUNTERS") != NULL;
    /* The size tells the programs apart, whatever name they are started under. */
    char path[sizeof COUNTERS_FOLDER "/18446744073709551615.counters"];
    snprintf(path, sizeof path, "%s/%zu.counters", COUNTERS_FOLDER, size);
    CLEANUP(fd_close) int fd = open(path, O_RDWR | O_CLOEXEC | (is_saving ? O_CREAT : 0), 0600);
    bool is_shared = fd >= 0 && (!is_saving || (fchmod(fd, 0666) == 0 && ftruncate(fd, (off_t)size) == 0)) &&
                     mmap(counters_start, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) != MAP_FAILED;
    if (!is_saving)
        return;
    if (is_shared)
        __gcov_dump();
    else
        perror(path);
    _exit(!is_shared);
}
