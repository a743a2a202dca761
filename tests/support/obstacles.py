"""Makes the kernel seem to lack something."""
from lab import python


def refusing(error, *calls):
    """Runs the rest under a seccomp filter, as a container is. A call is a name, or (name, argument, bits)."""
    return python(f"""
        import ctypes, errno, os, sys
        seccomp = ctypes.CDLL("libseccomp.so.2")
        seccomp.seccomp_init.restype = ctypes.c_void_p
        context = ctypes.c_void_p(seccomp.seccomp_init(0x7fff0000))
        for name, argument, bits in {[(call, 0, 0) if isinstance(call, str) else call for call in calls]}:
            masked_equal = (ctypes.c_uint64 * 3)(7 << 32 | argument, bits, bits)
            number = seccomp.seccomp_syscall_resolve_name(name.encode())
            assert seccomp.seccomp_rule_add_array(context, 0x50000 | errno.{error}, number, 1, masked_equal) == 0
        assert seccomp.seccomp_load(context) == 0
        os.execvp(sys.argv[1], sys.argv[1:])
    """)


def failing(error, calls):
    """Like `refusing`, with no filter to be seen."""
    return ["strace", "-f", "-o", "/dev/null", f"--trace={calls}", f"--inject={calls}:error={error}"]
