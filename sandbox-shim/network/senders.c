#include "sandbox-shim/network/senders.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/sandbox_events.h"

enum { SEARCH_US = 200 * 1000, PATH_BYTES = 32 };

bool senders_start(int proxy, struct senders *out, struct error *error)
{
    *out = (struct senders){.channel = -1};
    CLEANUP(fd_close) int theirs = -1;
    if (!parcel_open_channel(&out->channel, &theirs))
        return error_set_errno(error, NULL, "cannot make a channel");
    struct parcel parcel = {.type = SANDBOX_SENDERS};
    parcel_add_fd(&parcel, theirs);
    return parcel_send(proxy, &parcel, error);
}

static bool is_wanted(int fd, const struct sender_socket *wanted)
{
    int protocol;
    union endpoint own = {0}, peer = {0};
    if (getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){sizeof protocol}) < 0 ||
        protocol != wanted->protocol || getsockname(fd, &own.any, &(socklen_t){sizeof own}) < 0 ||
        (own.any.sa_family != AF_INET && own.any.sa_family != AF_INET6) ||
        (wanted->port && endpoint_port(&own) != wanted->port))
        return false;
    if (protocol != IPPROTO_TCP)
        return true;
    if (getpeername(fd, &peer.any, &(socklen_t){sizeof peer}) < 0)
        return false;
    struct address address = endpoint_address(&peer);
    return endpoint_port(&peer) == wanted->destination_port && address_equal(&address, &wanted->destination);
}

/* Borrowing each socket is far quicker than /proc/net/tcp, for which the kernel walks the whole machine's table. */
static bool holds(pid_t pid, const struct sender_socket *wanted, uint64_t end_us)
{
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    CLEANUP(fd_close) int process = pidfd_open(pid, 0);
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    bool is_found = false;
    for (const struct dirent *entry; !is_found && clock_steady_us() < end_us && (entry = readdir(folder));) {
        char kind[sizeof "socket:"] = "";
        if (readlinkat(dirfd(folder), entry->d_name, kind, sizeof kind - 1) < 0 || strcmp(kind, "socket:") != 0)
            continue;
        CLEANUP(fd_close) int fd = pidfd_getfd(process, (int)strtol(entry->d_name, NULL, 10), 0);
        is_found = fd >= 0 && is_wanted(fd, wanted);
    }
    closedir(folder);
    return is_found;
}

static int is_workload(const struct dirent *entry)
{
    return strtol(entry->d_name, NULL, 10) > 1;
}

static struct sender describe(pid_t pid)
{
    struct sender sender = {.pid = pid};
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    UNUSED ssize_t length = readlink(path, sender.program, sizeof sender.program - 1);
    return sender;
}

struct sender senders_find(struct senders *senders, const struct sender_socket *wanted)
{
    struct sender sender = {0};
    uint64_t start_us = clock_steady_us(), end_us = start_us + SEARCH_US;
    if (!sender_may_search(&senders->allowance, start_us))
        return sender;
    struct dirent **entries = NULL;
    for (int i = scandir("/proc", &entries, is_workload, versionsort); i-- > 0; free(entries[i])) {
        pid_t pid = (pid_t)strtol(entries[i]->d_name, NULL, 10);
        if (!sender.pid && clock_steady_us() < end_us && holds(pid, wanted, end_us))
            sender = describe(pid);
    }
    free(entries);
    sender_charge(&senders->allowance, start_us, clock_steady_us());
    return sender;
}

void senders_answer(struct senders *senders)
{
    CLEANUP(parcel_free) struct parcel question = {0}, answer = {0};
    if (parcel_receive(senders->channel, SENDER_PARCEL_MAX_BYTES, &question) == PARCEL_READY) {
        struct sender_socket wanted;
        parcel_value(&question, &wanted, sizeof wanted);
        struct sender sender = senders_find(senders, &wanted);
        sender_pack(&sender, &answer);
        if (parcel_send(senders->channel, &answer, &(struct error){0}))
            return;
    }
    /* The proxy has gone, as its own channel is about to show. */
    fd_close(&senders->channel);
}
