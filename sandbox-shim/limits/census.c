#include "sandbox-shim/limits/census.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/file.h"
#include "base/map.h"
#include "base/memory.h"
#include "sandbox-shim/limits/field.h"

enum { KIBIBYTE = 1024, BLOCK_BYTES = 512, STATUS_MAX_BYTES = 1 << 20 };

struct process {
    pid_t pid;
    pid_t thread; /* one that is alive: the first shows no memory once it has exited */
    uint64_t private_bytes, shared_bytes;
};

struct census {
    struct arena arena;
    struct buffer text;
    struct process *processes;
    size_t process_count;
    dev_t shared_device; /* of memfds, System V segments and shared anonymous mappings */
    struct map memfds;   /* by inode */
    uint64_t file_bytes;
};

static void census_free(struct census *census)
{
    arena_free(&census->arena);
    buffer_free(&census->text);
    map_free(&census->memfds);
}

static void folder_close(DIR **folder)
{
    if (*folder)
        closedir(*folder);
}

/* The next entry that is a number, or -1. */
static int next_number(DIR *folder)
{
    uint64_t number;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (span_parse_number(span_view_string(entry->d_name), INT32_MAX, &number))
            return (int)number;
    return -1;
}

struct proc_path {
    char text[64];
};

static struct proc_path path_of(pid_t pid, const char *name)
{
    struct proc_path path;
    snprintf(path.text, sizeof path.text, "/proc/%d/%s", pid, name);
    return path;
}

uint64_t census_tasks(void)
{
    uint64_t count = 0;
    CLEANUP(folder_close) DIR *proc = opendir("/proc");
    struct stat threads;
    for (pid_t pid; (pid = next_number(proc)) > 0;)
        if (pid != 1 && stat(path_of(pid, "task").text, &threads) == 0)
            count += threads.st_nlink - 2;
    return count;
}

/* Empty if the process has gone. */
static struct span read_text(struct census *census, pid_t pid, const char *name)
{
    buffer_clear(&census->text);
    CLEANUP(fd_close) int fd = open(path_of(pid, name).text, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && fd_read_all(fd, STATUS_MAX_BYTES, &census->text) ? buffer_view(&census->text) : SPAN("");
}

/* The folder of descriptors is closed to us if the process is not dumpable, but each can still be borrowed. */
static bool examine_descriptor(const struct process *process, int descriptors, int number, struct stat *out)
{
    char name[16];
    snprintf(name, sizeof name, "%d", number);
    if (descriptors >= 0 && fstatat(descriptors, name, out, 0) == 0)
        return true;
    CLEANUP(fd_close) int handle = (int)syscall(SYS_pidfd_open, process->pid, 0);
    CLEANUP(fd_close) int copy = (int)syscall(SYS_pidfd_getfd, handle, number, 0);
    return fstat(copy, out) == 0;
}

static void count_memfds(struct census *census, const struct process *process)
{
    CLEANUP(folder_close) DIR *numbers = opendir(path_of(process->thread, "fdinfo").text);
    CLEANUP(fd_close) int descriptors = open(path_of(process->thread, "fd").text, O_PATH | O_CLOEXEC);
    struct stat file;
    for (int number; (number = next_number(numbers)) >= 0;) {
        struct span inode = {(const char *)&file.st_ino, sizeof file.st_ino};
        if (!examine_descriptor(process, descriptors, number, &file) || file.st_dev != census->shared_device ||
            map_get(&census->memfds, inode))
            continue;
        map_put(&census->memfds, arena_copy(&census->arena, inode), census);
        census->file_bytes += (uint64_t)file.st_blocks * BLOCK_BYTES;
    }
}

static bool add_process(struct census *census, pid_t pid, pid_t thread)
{
    struct span status = read_text(census, thread, "status");
    if (!span_contains(status, SPAN("\nRssAnon:")))
        return false;
    struct process *process = ARENA_PUSH(&census->arena, census->processes, census->process_count);
    *process = (struct process){.pid = pid, .thread = thread};
    count_memfds(census, process);
    /* Between vfork and exec, a child has its parent's memory. */
    if (syscall(SYS_kcmp, thread, (pid_t)field_number(status, "PPid:"), KCMP_VM, 0, 0) == 0)
        return true;
    process->private_bytes = (field_number(status, "RssAnon:") + field_number(status, "VmSwap:")) * KIBIBYTE;
    process->shared_bytes = field_number(status, "RssShmem:") * KIBIBYTE;
    census->file_bytes += field_number(status, "VmPTE:") * KIBIBYTE;
    return true;
}

static bool list_processes(struct census *census)
{
    CLEANUP(folder_close) DIR *proc = opendir("/proc");
    for (pid_t pid; (pid = next_number(proc)) > 0;) {
        if (pid == 1 || add_process(census, pid, pid))
            continue;
        CLEANUP(folder_close) DIR *threads = opendir(path_of(pid, "task").text);
        for (pid_t thread; (thread = next_number(threads)) > 0 && !add_process(census, pid, thread);)
            continue;
    }
    return proc;
}

/* Takes the first line of a mapping: "RANGE MODE OFFSET MAJOR:MINOR INODE PATH". */
static bool is_counted_only_as_mapped(const struct census *census, char *line)
{
    for (int i = 0; i < 3 && line; i++)
        line = strchr(line + 1, ' ');
    if (!line)
        return false;
    unsigned long major_number = strtoul(line, &line, 16), minor_number = strtoul(line + 1, &line, 16);
    ino_t inode = strtoull(line, &line, 10);
    return makedev(major_number, minor_number) == census->shared_device &&
           !span_starts_with(span_trim(span_view_string(line)), SPAN("/SYSV")) &&
           !map_get(&census->memfds, (struct span){(const char *)&inode, sizeof inode});
}

/* The process's share of the shared memory that has no name and no descriptor. */
static uint64_t weigh_mappings(const struct census *census, const struct process *process)
{
    FILE *mappings = fopen(path_of(process->thread, "smaps").text, "re");
    if (!mappings)
        return process->shared_bytes;
    CLEANUP(memory_free) char *line = NULL;
    uint64_t total = 0;
    bool is_wanted = false;
    for (size_t capacity = 0; getline(&line, &capacity, mappings) > 0;) {
        struct span text = span_view_string(line);
        /* The names of a mapping's fields start with a capital. */
        if (ascii_lower(line[0]) == line[0])
            is_wanted = is_counted_only_as_mapped(census, line);
        else if (is_wanted)
            total += field_number(text, "Pss:") + field_number(text, "Swap:");
    }
    fclose(mappings);
    return total * KIBIBYTE;
}

static uint64_t weigh_exactly(struct census *census, const struct process *process)
{
    struct span sums = process->private_bytes ? read_text(census, process->thread, "smaps_rollup") : SPAN("");
    /* One that is ending has no sums, and one that is closed to us must not go free. */
    bool is_closed = !sums.len && span_contains(read_text(census, process->thread, "status"), SPAN("\nRssAnon:"));
    if (is_closed)
        return process->private_bytes + process->shared_bytes;
    return (field_number(sums, "Pss_Anon:") + field_number(sums, "SwapPss:")) * KIBIBYTE +
           (process->shared_bytes ? weigh_mappings(census, process) : 0);
}

static void count_files(struct census *census, int stage)
{
    struct statfs disk;
    if (fstatfs(stage, &disk) == 0)
        census->file_bytes += (disk.f_blocks - disk.f_bfree) * disk.f_bsize + (disk.f_files - disk.f_ffree) * KIBIBYTE;
    struct shm_info segments;
    if (shmctl(0, SHM_INFO, (struct shmid_ds *)&segments) >= 0)
        census->file_bytes += (segments.shm_rss + segments.shm_swp) * getpagesize();
    struct stat sample;
    CLEANUP(fd_close) int memfd = memfd_create("sample", MFD_CLOEXEC);
    if (fstat(memfd, &sample) == 0)
        census->shared_device = sample.st_dev;
}

uint64_t census_memory_bytes(int stage, uint64_t doubt_bytes)
{
    CLEANUP(census_free) struct census census = {0};
    count_files(&census, stage);
    if (!list_processes(&census))
        return UINT64_MAX;
    uint64_t total = census.file_bytes;
    for (size_t i = 0; i < census.process_count; i++)
        total += census.processes[i].private_bytes + census.processes[i].shared_bytes;
    if (total <= doubt_bytes)
        return total;
    total = census.file_bytes;
    for (size_t i = 0; i < census.process_count; i++)
        total += weigh_exactly(&census, &census.processes[i]);
    return total;
}
