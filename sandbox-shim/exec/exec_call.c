#include "sandbox-shim/exec/exec_call.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/audit.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/file.h"
#include "sandbox-shim/files/tree.h"
#include "sandbox-shim/filter.h"
#include "sandbox-shim/limits/field.h"

/* No page is smaller, so an aligned block can be read whole or not at all. */
enum { BLOCK_BYTES = 4096 };

/* A window on another process's memory. Arguments lie close together, so most reads need no system call. */
struct window {
    pid_t pid;
    bool is_filled;
    uint64_t start;
    char bytes[BLOCK_BYTES];
};

/* The bytes from `address` to the end of its block; none if they cannot be read. */
static struct span look(struct window *window, uint64_t address)
{
    uint64_t start = address - address % BLOCK_BYTES;
    if (!window->is_filled || window->start != start) {
        struct iovec local = {window->bytes, BLOCK_BYTES}, remote = {(void *)(uintptr_t)start, BLOCK_BYTES};
        window->is_filled = process_vm_readv(window->pid, &local, 1, &remote, 1, 0) == BLOCK_BYTES;
        window->start = start;
    }
    return window->is_filled ? span_skip((struct span){window->bytes, BLOCK_BYTES}, address - start) : SPAN("");
}

/* Gives as much as can be read, up to `max_bytes`, and says whether that is all of it. */
static bool read_string(struct window *window, uint64_t address, size_t max_bytes, struct arena *arena,
                        const char **out)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    size_t end = SPAN_NOT_FOUND;
    while (end == SPAN_NOT_FOUND) {
        struct span part = span_first(look(window, address + buffer_size(&text)), max_bytes - buffer_size(&text));
        if (!part.len)
            break;
        end = span_find_byte(part, '\0');
        buffer_append(&text, span_first(part, end));
    }
    *out = arena_copy(arena, buffer_view(&text)).ptr;
    return end != SPAN_NOT_FOUND;
}

static bool read_pointer(struct window *window, uint64_t address, size_t width, uint64_t *out)
{
    union {
        char bytes[sizeof(uint64_t)];
        uint32_t narrow;
        uint64_t wide;
    } pointer = {0};
    for (size_t i = 0; i < width; i++) {
        struct span part = look(window, address + i);
        if (!part.len)
            return false;
        pointer.bytes[i] = part.ptr[0];
    }
    *out = width == sizeof pointer.wide ? pointer.wide : pointer.narrow;
    return true;
}

static bool read_argv(struct window *strings, uint64_t address, size_t width, struct arena *arena,
                      struct string_list *out)
{
    struct window pointers = {.pid = strings->pid};
    for (size_t used = 0; address; address += width) {
        uint64_t pointer;
        if (!read_pointer(&pointers, address, width, &pointer))
            return false;
        if (!pointer)
            break;
        if (used >= SANDBOX_EXEC_ARGV_MAX_BYTES)
            return false;
        const char **item = ARENA_PUSH(arena, out->items, out->count);
        if (!read_string(strings, pointer, SANDBOX_EXEC_ARGV_MAX_BYTES - used, arena, item))
            return false;
        used += strlen(*item) + 1;
    }
    return true;
}

static const char *read_link(struct arena *arena, const char *path)
{
    char text[PATH_MAX];
    ssize_t length = readlink(path, text, sizeof text);
    return arena_copy(arena, (struct span){text, length > 0 ? length : 0}).ptr;
}

/* The kernel names the calling thread, and the record its process. */
static void read_family(pid_t thread, struct arena *arena, struct sandbox_exec *out)
{
    char text[512];
    CLEANUP(fd_close) int file = open(arena_printf(arena, "/proc/%d/status", thread).ptr, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, text, sizeof text);
    struct span status = {text, length > 0 ? length : 0};
    out->pid = status.len ? (uint32_t)field_number(status, "Tgid:") : (uint32_t)thread;
    out->ppid = (uint32_t)field_number(status, "PPid:");
}

/* Paths through /proc/self mean another thing to the shim, so it does not judge those. */
static bool is_missing(pid_t thread, const char *path, struct arena *arena)
{
    struct span text = span_view_string(path);
    if (path[0] != '/' || span_contains(text, SPAN("/proc/")) || span_contains(text, SPAN("/dev/")))
        return false;
    CLEANUP(fd_close) int root = open(arena_printf(arena, "/proc/%d/root", thread).ptr, O_PATH | O_CLOEXEC);
    CLEANUP(fd_close) int file = root < 0 ? -1 : tree_try_path(root, path, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
    return root >= 0 && file < 0 && errno == ENOENT;
}

static const char *join_to_descriptor(pid_t thread, int folder, const char *path, struct arena *arena)
{
    if (path[0] == '/' || folder == AT_FDCWD)
        return path;
    const char *base = read_link(arena, arena_printf(arena, "/proc/%d/fd/%d", thread, folder).ptr);
    return path[0] ? arena_printf(arena, "%s/%s", base, path).ptr : base;
}

bool exec_call_read(const struct seccomp_notif *call, struct arena *arena, struct sandbox_exec *out)
{
    pid_t thread = (pid_t)call->pid;
    bool is_wide = call->data.arch & __AUDIT_ARCH_64BIT;
    uint64_t mask = is_wide ? UINT64_MAX : UINT32_MAX;
    bool has_folder =
        call->data.nr == (call->data.arch == filter_second_arch.token ? filter_second_arch.execveat : SYS_execveat);
    const __u64 *arguments = call->data.args + has_folder;

    *out = (struct sandbox_exec){0};
    struct window window = {.pid = thread};
    bool has_path = read_string(&window, arguments[0] & mask, PATH_MAX, arena, &out->path);
    if (has_path && is_missing(thread, out->path, arena))
        return false;
    if (has_folder)
        out->path = join_to_descriptor(thread, (int)call->data.args[0], out->path, arena);
    size_t width = is_wide ? sizeof(uint64_t) : sizeof(uint32_t);
    out->is_partial = !read_argv(&window, arguments[1] & mask, width, arena, &out->argv) || !has_path;
    out->cwd = read_link(arena, arena_printf(arena, "/proc/%d/cwd", thread).ptr);
    read_family(thread, arena, out);
    return true;
}
