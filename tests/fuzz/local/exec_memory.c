#include "tests/fuzz/local/exec_memory.h"

#include <limits.h>
#include <linux/audit.h>
#include <sys/uio.h>

#include "sandbox-shim/exec/exec_call.h"
#include "tests/fuzz/fuzz.h"

enum { MEMORY_BYTES = 3 * 4096 };

/* The stand-in has no argument through which to find it. */
static char memory[MEMORY_BYTES];

STAND_IN(ssize_t, process_vm_readv)
(UNUSED pid_t pid, const struct iovec *local, UNUSED unsigned long local_count, const struct iovec *remote,
 UNUSED unsigned long remote_count, UNUSED unsigned long flags)
{
    uintptr_t address = (uintptr_t)remote->iov_base;
    if (address > MEMORY_BYTES - remote->iov_len)
        return -1;
    memcpy(local->iov_base, memory + address, remote->iov_len);
    return (ssize_t)remote->iov_len;
}

/* The machines that lychgate runs on put the lowest byte first. */
static uint64_t number_at(uint64_t address, size_t width)
{
    uint64_t number = 0;
    return *(uint64_t *)memcpy(&number, memory + address, width);
}

/* Gives the bytes that the string takes with its NUL, or 0 if it does not end within the memory and `max_bytes`. */
static size_t require_string(const char *read, uint64_t address, size_t max_bytes)
{
    struct span rest = span_first(span_skip((struct span){memory, MEMORY_BYTES}, address), max_bytes);
    size_t end = span_find_byte(rest, '\0');
    REQUIRE_SAME(span_view_string(read), span_first(rest, end));
    return end == SPAN_NOT_FOUND ? 0 : end + 1;
}

/* Says whether the list ends within the memory and the limit. */
static bool require_argv(const struct string_list *read, uint64_t address, size_t width)
{
    size_t count = 0, room_bytes = SANDBOX_EXEC_ARGV_MAX_BYTES;
    bool is_whole = true;
    for (; address && is_whole; address += width) {
        bool is_readable = address + width <= MEMORY_BYTES;
        if (is_readable && !number_at(address, width))
            break;
        is_whole = is_readable && room_bytes;
        if (!is_whole)
            break;
        REQUIRE(count < read->count);
        size_t bytes = require_string(read->items[count++], number_at(address, width), room_bytes);
        room_bytes -= bytes;
        is_whole = bytes > 0;
    }
    REQUIRE(count == read->count);
    return is_whole;
}

static bool check_call(uint32_t arch, size_t width, struct arena *arena)
{
    uint64_t argv = number_at(0, 2), path = number_at(2, 2);
    /* No process has the id 0, so nothing under /proc is found. */
    struct seccomp_notif call = {.pid = 0, .data = {.arch = arch, .args = {path, argv}}};
    struct sandbox_exec exec;
    REQUIRE(exec_call_read(&call, arena, &exec));
    bool has_path = require_string(exec.path, path, PATH_MAX), has_argv = require_argv(&exec.argv, argv, width);
    REQUIRE(exec.is_partial == !(has_path && has_argv));
    return !exec.is_partial && exec.argv.count;
}

bool exec_memory_check(struct span pattern, struct arena *arena)
{
    if (!pattern.len)
        return false;
    for (size_t address = 0; address < MEMORY_BYTES; address += pattern.len)
        memcpy(memory + address, pattern.ptr, span_first(pattern, MEMORY_BYTES - address).len);
    bool is_whole = check_call(AUDIT_ARCH_I386, sizeof(uint32_t), arena);
    return check_call(AUDIT_ARCH_X86_64, sizeof(uint64_t), arena) || is_whole;
}
