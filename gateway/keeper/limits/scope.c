#include "gateway/keeper/limits/scope.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <systemd/sd-bus.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/random.h"

#define MANAGER "org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"

enum { PATIENCE_US = 5000000 };

/* The library is loaded on demand, since it and the six that it needs would slow the start of every process. */
#define FUNCTIONS(X)                                                                                                   \
    X(open_user)                                                                                                       \
    X(open_system)                                                                                                     \
    X(set_method_call_timeout)                                                                                         \
    X(match_signal_async) X(call_method) X(message_read) X(is_ready) X(process) X(wait) X(close_unref)

struct library {
#define DECLARE(name) __typeof__(sd_bus_##name) *(name);
    FUNCTIONS(DECLARE)
};

struct request {
    struct library bus;
    char unit[sizeof "lychgate-0123456789abcdef.scope"];
    bool is_answered, is_granted;
};

static bool load(struct library *out)
{
    void *library = dlopen("libsystemd.so.0", RTLD_NOW);
#define FIND(name) &&(out->name = dlsym(library, "sd_bus_" #name))
    return library FUNCTIONS(FIND);
}

const char *scope_destination(struct arena *arena)
{
    /* This is the test that sd_booted(3) describes. */
    if (access("/run/systemd/system", F_OK) != 0)
        return NULL;
    uid_t user = geteuid();
    return user ? arena_printf(arena, "/user.slice/user-%u.slice/user@%u.service", user, user).ptr : "/system.slice";
}

static int on_job_removed(sd_bus_message *message, void *context, UNUSED sd_bus_error *error)
{
    struct request *request = context;
    const char *unit, *result;
    if (request->bus.message_read(message, "uoss", NULL, NULL, &unit, &result) > 0 &&
        strcmp(unit, request->unit) == 0) {
        request->is_answered = true;
        request->is_granted = strcmp(result, "done") == 0;
    }
    return 0;
}

/* Takes in what has come, or waits for more. False at the deadline, and once the bus has failed. */
static bool listen_to(const struct library *bus, sd_bus *connection, uint64_t deadline_us)
{
    uint64_t now_us = clock_steady_us();
    int progress = now_us < deadline_us ? bus->process(connection, NULL) : -1;
    if (progress == 0)
        bus->wait(connection, deadline_us - now_us);
    return progress >= 0;
}

/* The call only queues a job. systemd tells the client that asked for a job of its end, subscribed or not. */
static bool ask(struct request *request, sd_bus *connection, pid_t pid, bool wants_cpu)
{
    /* A controller is switched on for the scope's neighbours too, and cpu changes how they share the machine. */
    const char *third = wants_cpu ? "cpu" : "pids";
    const struct library *bus = &request->bus;
    uint64_t deadline_us = clock_steady_us() + PATIENCE_US;
    /* A call would wait 90 seconds for a silent bus to let us in, whatever its own timeout. */
    while (bus->is_ready(connection) <= 0)
        if (!listen_to(bus, connection, deadline_us))
            return false;
    if (bus->set_method_call_timeout(connection, PATIENCE_US) < 0 ||
        bus->match_signal_async(connection, NULL, MANAGER, "JobRemoved", on_job_removed, NULL, request) < 0 ||
        bus->call_method(connection, MANAGER, "StartTransientUnit", NULL, NULL, "ssa(sv)a(sa(sv))", request->unit,
                         "fail", 5, "Description", "s", "lychgate task", "PIDs", "au", 1, (uint32_t)pid,
                         "DelegateControllers", "as", 3, "memory", "pids", third, "TasksMax", "t", UINT64_MAX,
                         "CollectMode", "s", "inactive-or-failed", 0) < 0)
        return false;
    while (!request->is_answered && listen_to(bus, connection, deadline_us))
        continue;
    return request->is_granted;
}

bool scope_start(pid_t pid, bool wants_cpu)
{
    struct request request = {0};
    uint64_t number;
    random_fill(&number, sizeof number);
    snprintf(request.unit, sizeof request.unit, "lychgate-%016" PRIx64 ".scope", number);
    sd_bus *connection = NULL;
    if (!load(&request.bus) || (geteuid() ? request.bus.open_user : request.bus.open_system)(&connection) < 0)
        return false;
    bool is_granted = ask(&request, connection, pid, wants_cpu);
    request.bus.close_unref(connection);
    return is_granted;
}
