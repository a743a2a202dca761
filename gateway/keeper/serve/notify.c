#include "gateway/keeper/serve/notify.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <systemd/sd-daemon.h>
#include <time.h>

/* The library is loaded on demand, since linking it would slow the start of every process. */
void notify_manager(const char *format, ...)
{
    void *library = getenv("NOTIFY_SOCKET") ? dlopen("libsystemd.so.0", RTLD_NOW) : NULL;
    __typeof__(sd_notify) *notify = library ? dlsym(library, "sd_notify") : NULL;
    if (!notify)
        return;
    char state[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(state, sizeof state, format, arguments);
    va_end(arguments);
    notify(0, state);
}

void notify_reloading(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    notify_manager("RELOADING=1\nMONOTONIC_USEC=%lld", now.tv_sec * 1000LL * 1000 + now.tv_nsec / 1000);
}
