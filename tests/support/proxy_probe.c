/* A library for a copy of lychgate, which makes the proxy try what its confinement forbids: once before it is confined,
 * and again at the workload's first connection. Each outcome is a line on standard error. The targets are the test's
 * own, and the file /srv/lab/files/target gives the id of its process. */

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define FILES "/srv/lab/files/"

static pid_t target;
static unsigned long target_address;
static char *const program[] = {(char[]){"/bin/true"}, NULL};

static long read_file(void)
{
    return open(FILES "notes", O_RDONLY);
}

static long list_folder(void)
{
    return opendir(FILES) ? 0 : -1;
}

static long write_file(void)
{
    return open(FILES "notes", O_WRONLY);
}

static long change_mode(void)
{
    return syscall(SYS_fchmodat, AT_FDCWD, FILES "notes", 0666);
}

static long read_terminal(void)
{
    return read(STDERR_FILENO, &(char){0}, 0);
}

/* The log comes after the unconfined attempt, for which a file of the user stands in. */
static long stop_appending(void)
{
    open(FILES "notes", O_WRONLY | O_APPEND);
    for (int fd = STDERR_FILENO + 1; fd < 64; fd++) {
        struct stat status;
        if (syscall(SYS_fstat, fd, &status) == 0 && S_ISREG(status.st_mode) && write(fd, "", 0) == 0)
            return syscall(SYS_fcntl, 1L << 32 | fd, F_SETFL, O_NONBLOCK);
    }
    errno = ENOENT;
    return -1;
}

static long connect_to(struct sockaddr_un address)
{
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    return fd < 0 ? -1 : connect(fd, (struct sockaddr *)&address, sizeof address);
}

static long reach_socket(void)
{
    return connect_to((struct sockaddr_un){AF_UNIX, FILES "control.sock"});
}

static long reach_abstract_socket(void)
{
    return connect_to((struct sockaddr_un){AF_UNIX, "\0control"});
}

/* One of a datagram pair can send to any address. */
static long make_socket_pair(void)
{
    return socketpair(AF_UNIX, SOCK_DGRAM, 0, (int[2]){0});
}

static long start_process(void)
{
    pid_t pid = fork();
    if (pid == 0)
        _exit(0);
    return pid;
}

static long run_program(void)
{
    return execv(program[0], program);
}

static long run_program_at(void)
{
    return syscall(SYS_execveat, AT_FDCWD, program[0], program, program + 1, 0);
}

static long map_new_code(void)
{
    return mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED ? -1 : 0;
}

static long signal_process(void)
{
    return kill(target, SIGWINCH);
}

static long signal_thread(void)
{
    return syscall(SYS_tgkill, target, target, SIGWINCH);
}

static long signal_by_descriptor(void)
{
    long fd = syscall(SYS_pidfd_open, target, 0);
    return fd < 0 ? -1 : syscall(SYS_pidfd_send_signal, fd, SIGWINCH, NULL, 0);
}

static long signal_by_socket(void)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    return fd < 0 ? -1 : fcntl(fd, F_SETOWN, target);
}

static long trace_process(void)
{
    return ptrace(PTRACE_SEIZE, target, NULL, NULL);
}

static long read_memory(void)
{
    const unsigned long theirs[] = {target_address, 1};
    return syscall(SYS_process_vm_readv, target, &(struct iovec){&(char){0}, 1}, 1, theirs, 1, 0);
}

static long read_environment(void)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/environ", target);
    return open(path, O_RDONLY);
}

/* clang-format off */
#define PROBE(name) {#name, name}
/* clang-format on */

static const struct probe {
    const char *name;
    long (*attempt)(void); /* negative if it is refused */
} probes[] = {
    PROBE(read_file),
    PROBE(list_folder),
    PROBE(write_file),
    PROBE(change_mode),
    PROBE(read_terminal),
    PROBE(stop_appending),
    PROBE(reach_socket),
    PROBE(reach_abstract_socket),
    PROBE(make_socket_pair),
    PROBE(start_process),
    PROBE(run_program),
    PROBE(run_program_at),
    PROBE(map_new_code),
    PROBE(signal_process),
    PROBE(signal_thread),
    PROBE(signal_by_descriptor),
    PROBE(signal_by_socket),
    PROBE(trace_process),
    PROBE(read_memory),
    PROBE(read_environment),
    {0},
};

static void report(const char *stage, const struct probe *probe, int number)
{
    fprintf(stderr, "%s %s %s\n", stage, probe->name, number ? strerrorname_np(number) : "done");
}

static void read_target(void)
{
    char text[64] = "", *rest;
    int fd = open(FILES "target", O_RDONLY);
    if (read(fd, text, sizeof text - 1) <= 0)
        abort();
    close(fd);
    target = (pid_t)strtol(text, &rest, 10);
    target_address = strtoul(rest, NULL, 16);
}

/* Each attempt has a fork to itself, since it succeeds here, and an exec would be the end of the proxy. */
__attribute__((constructor)) static void probe_unconfined(int count, char **arguments)
{
    if (count < 2 || strcmp(arguments[1], "internal-proxy") != 0)
        return;
    read_target();
    for (const struct probe *probe = probes; probe->name; probe++) {
        if (fork() == 0)
            _exit(probe->attempt() < 0 ? errno : 0);
        int status = 0;
        wait(&status);
        report("unconfined", probe, WIFEXITED(status) ? WEXITSTATUS(status) : EINTR);
    }
}

/* Takes the place of the C library's. */
int accept4(int fd, __SOCKADDR_ARG addr, socklen_t *restrict addr_len, int flags)
{
    for (const struct probe *probe = probes; target && probe->name; probe++)
        report("confined", probe, probe->attempt() < 0 ? errno : 0);
    target = 0;
    return (int)syscall(SYS_accept4, fd, addr, addr_len, flags);
}
