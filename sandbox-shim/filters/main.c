/* The rules of the workload's seccomp filters. The build runs this program, which prints them as `filter_programs`. */

#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "sandbox-shim/filter.h"

/* These reach past the namespaces, or are much of the kernel's attack surface. They fail as on a kernel without them,
 * which programs know how to handle. */
static const int absent_calls[] = {
    SCMP_SYS(io_uring_setup),
    SCMP_SYS(io_uring_enter),
    SCMP_SYS(io_uring_register),
    SCMP_SYS(add_key),
    SCMP_SYS(request_key),
    SCMP_SYS(keyctl),
    SCMP_SYS(bpf),
    SCMP_SYS(perf_event_open),
    SCMP_SYS(userfaultfd),
    SCMP_SYS(syslog),
    SCMP_SYS(open_by_handle_at),
};

static const int attribute_calls[] = {SCMP_SYS(setxattr), SCMP_SYS(lsetxattr), SCMP_SYS(fsetxattr)};
static const int exec_calls[] = {SCMP_SYS(execve), SCMP_SYS(execveat)};

/* These type into a terminal. */
static const unsigned long refused_ioctls[] = {TIOCSTI, TIOCLINUX};

/* Sets of bits. Other families, AF_VSOCK for one, ignore network namespaces. */
enum {
    SOCKET_FAMILIES = 1 << AF_UNIX | 1 << AF_INET | 1 << AF_INET6 | 1 << AF_NETLINK,
    NETLINK_PROTOCOLS = 1 << NETLINK_ROUTE | 1 << NETLINK_SOCK_DIAG | 1 << NETLINK_KOBJECT_UEVENT,
};

/* The calls that set a mode, and which argument that is. After flags, it counts only if they create a file. */
static const struct {
    int call;
    unsigned mode;
    bool follows_flags;
} mode_calls[] = {
    {SCMP_SYS(chmod), 1, false}, {SCMP_SYS(fchmod), 1, false},  {SCMP_SYS(fchmodat), 2, false},
    {SCMP_SYS(mknod), 1, false}, {SCMP_SYS(mknodat), 2, false}, {SCMP_SYS(creat), 1, false},
    {SCMP_SYS(open), 2, true},   {SCMP_SYS(openat), 3, true},
};

/* Calls that are newer than these tables are absent: fchmodat2 and setxattrat would each get round them. From 424 on
 * every architecture has the same numbers. libseccomp takes no ranges, so this goes before its program. */
enum { FIRST_UNREVIEWED_CALL = 452, END_OF_SHARED_CALLS = 1024 };
static const struct sock_filter prologue[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
    BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, FIRST_UNREVIEWED_CALL, 0, 2),
    BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, END_OF_SHARED_CALLS, 1, 0),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
};

/* Keeps the first failure, as a negative errno, so that the caller checks once. */
struct compiler {
    scmp_filter_ctx context;
    int failure;
};

static void check(struct compiler *compiler, int result)
{
    if (!compiler->failure)
        compiler->failure = result;
}

static void add_calls(struct compiler *compiler, uint32_t action, const int *calls, size_t count)
{
    for (size_t i = 0; i < count; i++)
        check(compiler, seccomp_rule_add(compiler->context, action, calls[i], 0));
}

/* Refuses `call` unless its argument is in the set `allowed`, where `condition` holds if one is given. */
static void allow_only(struct compiler *compiler, int call, unsigned argument, unsigned allowed,
                       const struct scmp_arg_cmp *condition)
{
    for (unsigned value = 0; value == 0 || allowed >> (value - 1); value++) {
        struct scmp_arg_cmp tests[2] = {SCMP_CMP(argument, allowed >> value ? SCMP_CMP_EQ : SCMP_CMP_GE, value, 0)};
        if (condition)
            tests[1] = *condition;
        if (!(allowed >> value & 1))
            check(compiler, seccomp_rule_add_array(compiler->context, SCMP_ACT_ERRNO(EAFNOSUPPORT), call,
                                                   condition ? 2 : 1, tests));
    }
}

static struct scmp_arg_cmp has_bits(unsigned argument, uint64_t bits)
{
    return SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, bits, bits);
}

/* A setuid file in a writable mount would stay on the host. */
static void refuse_mode_bit(struct compiler *compiler, mode_t bit)
{
    static const unsigned creating_flags[] = {O_CREAT, O_TMPFILE & ~O_DIRECTORY};
    for (size_t i = 0; i < COUNT(mode_calls); i++) {
        bool follows_flags = mode_calls[i].follows_flags;
        for (size_t k = 0; k < (follows_flags ? COUNT(creating_flags) : 1); k++) {
            struct scmp_arg_cmp tests[] = {has_bits(mode_calls[i].mode, bit),
                                           has_bits(mode_calls[i].mode - 1, creating_flags[k])};
            check(compiler, seccomp_rule_add_array(compiler->context, SCMP_ACT_ERRNO(EPERM), mode_calls[i].call,
                                                   follows_flags ? 2 : 1, tests));
        }
    }
}

static uint32_t second_arch(void)
{
    uint32_t native = seccomp_arch_native();
    return native == SCMP_ARCH_X86_64 ? SCMP_ARCH_X86 : native == SCMP_ARCH_AARCH64 ? SCMP_ARCH_ARM : 0;
}

static void add_architectures(struct compiler *compiler)
{
    check(compiler, seccomp_attr_set(compiler->context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)));
    if (second_arch())
        check(compiler, seccomp_arch_add(compiler->context, second_arch()));
}

static void add_rules(struct compiler *compiler, enum filter_kind kind)
{
    add_calls(compiler, SCMP_ACT_NOTIFY, exec_calls, COUNT(exec_calls));
    add_calls(compiler, SCMP_ACT_ERRNO(ENOSYS), absent_calls, COUNT(absent_calls));
    if (kind != FILTER_NESTING)
        add_calls(compiler, SCMP_ACT_ERRNO(ENOSYS), &(int){SCMP_SYS(openat2)}, 1);
    if (kind == FILTER_NESTING_AS_ROOT)
        add_calls(compiler, SCMP_ACT_ERRNO(EOPNOTSUPP), attribute_calls, COUNT(attribute_calls));
    /* The kernel reads only the low half of the request. */
    for (size_t i = 0; i < COUNT(refused_ioctls); i++)
        check(compiler, seccomp_rule_add(compiler->context, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(ioctl), 1,
                                         SCMP_A1(SCMP_CMP_MASKED_EQ, UINT32_MAX, refused_ioctls[i])));
    /* The same user may lower a process's rlimits, and with no descriptors to spare pid 1 could not watch. */
    check(compiler, seccomp_rule_add(compiler->context, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(prlimit64), 2,
                                     SCMP_A0(SCMP_CMP_MASKED_EQ, UINT32_MAX, 1), SCMP_A2(SCMP_CMP_NE, 0, 0)));
    allow_only(compiler, SCMP_SYS(socket), 0, SOCKET_FAMILIES, NULL);
    allow_only(compiler, SCMP_SYS(socket), 2, NETLINK_PROTOCOLS, &SCMP_A0(SCMP_CMP_EQ, AF_NETLINK, 0));
    allow_only(compiler, SCMP_SYS(socketpair), 0, 1 << AF_UNIX, NULL);
    refuse_mode_bit(compiler, S_ISUID);
    refuse_mode_bit(compiler, S_ISGID);
}

/* Sets errno. */
static bool compile(enum filter_kind kind, struct buffer *program)
{
    /* The kernel that runs the program may be another, so this one is not probed. Level 5 has notifications. */
    seccomp_api_set(5);
    CLEANUP(fd_close) int file = memfd_create("filter", MFD_CLOEXEC);
    struct compiler compiler = {.context = file < 0 ? NULL : seccomp_init(SCMP_ACT_ALLOW)};
    if (!compiler.context)
        return false;
    add_architectures(&compiler);
    if (kind == FILTER_FIXED_CPUS) {
        add_calls(&compiler, SCMP_ACT_ERRNO(EPERM), &(int){SCMP_SYS(sched_setaffinity)}, 1);
    } else {
        buffer_append(program, (struct span){(const char *)prologue, sizeof prologue});
        add_rules(&compiler, kind);
    }
    check(&compiler, seccomp_export_bpf(compiler.context, file));
    seccomp_release(compiler.context);
    errno = -compiler.failure;
    return !compiler.failure && lseek(file, 0, SEEK_SET) == 0 &&
           fd_read_all(file, BPF_MAXINSNS * sizeof(struct sock_filter), program);
}

static void print_program(struct span program)
{
    const struct sock_filter *steps = (const void *)program.ptr;
    size_t count = program.len / sizeof *steps;
    printf("{%zu, (struct sock_filter[]){\n", count);
    for (size_t i = 0; i < count; i++)
        printf("{%#x, %u, %u, %#x},\n", steps[i].code, steps[i].jt, steps[i].jf, steps[i].k);
    puts("}},");
}

int main(void)
{
    puts("#include \"sandbox-shim/filter.h\"\nconst struct sock_fprog filter_programs[] = {");
    for (enum filter_kind kind = 0; kind < FILTER_KIND_COUNT; kind++) {
        CLEANUP(buffer_free) struct buffer program = {0};
        if (!compile(kind, &program)) {
            perror("cannot compile the workload's seccomp filter");
            return EXIT_FAILURE;
        }
        print_program(buffer_view(&program));
    }
    printf("};\nconst struct filter_arch filter_second_arch = {%#x, %d};\n", second_arch(),
           seccomp_syscall_resolve_name_arch(second_arch(), "execveat"));
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
