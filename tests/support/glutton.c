/* A library for a copy of lychgate. At the workload's first connection the proxy takes every page of memory that it can
 * get, says "full" on standard error, and waits for the connection's first bytes. */
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Takes the place of the C library's. The pages are never touched, so they cost the machine nothing. */
int accept4(int fd, __SOCKADDR_ARG addr, socklen_t *restrict addr_len, int flags)
{
    int connection = (int)syscall(SYS_accept4, fd, addr, addr_len, flags);
    if (connection < 0)
        return connection;
    for (size_t size = (size_t)1 << 31; size; size /= 2)
        /* NOLINTNEXTLINE(bugprone-unused-return-value): a size that no longer fits is meant to fail. */
        (void)mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (write(STDERR_FILENO, "full\n", sizeof "full\n" - 1) > 0)
        poll(&(struct pollfd){connection, POLLIN, 0}, 1, -1);
    return connection;
}
