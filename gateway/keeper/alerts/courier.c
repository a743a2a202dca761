#include "gateway/keeper/alerts/courier.h"

#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/random.h"
#include "gateway/keeper/alerts/formats.h"
#include "gateway/keeper/alerts/round.h"
#include "gateway/keeper/process/worker.h"

enum {
    LOOK_MS = 100, /* between looks at a log that grows, but has no alert */
    PACE_MS = 400, /* between rounds, in which repeats gather; and between looks at a log that is still */
    FIRST_RETRY_MS = 100,
    LAST_RETRY_MS = 15 * 1000,
    HURRIED_RETRY_MS = 500, /* the longest, once it is recalled */
    LAST_CALL_S = 30,
    MESSAGE_BYTES = 128 << 10,
};

struct trip {
    struct sink *sink;
    struct courier_report *report;
    int channel;
    bool is_recalled, was_refused;
};

/* The channel also closes when the keeper is killed, and then the alarm is what ends a courier that cannot deliver. */
static void rest(struct trip *trip, int wait_ms)
{
    if (poll(&(struct pollfd){trip->is_recalled ? -1 : trip->channel, POLLIN, 0}, 1, wait_ms) == 1) {
        trip->is_recalled = true;
        alarm(LAST_CALL_S);
    }
}

static void deliver(struct trip *trip, const json_t *alerts)
{
    for (int wait_ms = FIRST_RETRY_MS;; wait_ms *= 2) {
        struct error error;
        enum sink_result result = sink_send(trip->sink, alerts, &error);
        if (result == SINK_DELIVERED) {
            trip->report->progress_us = clock_steady_us();
            return;
        }
        trip->report->failure = error;
        trip->was_refused |= result == SINK_REFUSED;
        if (result == SINK_REFUSED)
            return;
        int most_ms = trip->is_recalled ? HURRIED_RETRY_MS : LAST_RETRY_MS;
        wait_ms = wait_ms < most_ms ? wait_ms : most_ms;
        /* Or all the tasks that lost one receiver would come back to it together. */
        uint8_t jitter;
        random_fill(&jitter, sizeof jitter);
        rest(trip, wait_ms - wait_ms / 4 * jitter / UINT8_MAX);
    }
}

static void deliver_round(struct trip *trip, const json_t *round)
{
    bool is_summary = format_is_summary(trip->sink->receiver->format);
    for (size_t next = 0; next < json_array_size(round);) {
        json_auto_t *alerts = json_array();
        for (size_t bytes = 0; next < json_array_size(round) && (is_summary || bytes < MESSAGE_BYTES); next++) {
            json_array_append(alerts, json_array_get(round, next));
            bytes += json_dumpb(json_array_get(round, next), NULL, 0, JSON_COMPACT | JSON_ENSURE_ASCII);
        }
        deliver(trip, alerts);
    }
}

static void follow(struct trip *trip, struct feed *feed)
{
    for (bool is_over = false, is_log_whole = false; !is_over;) {
        bool was_recalled = trip->is_recalled;
        uint64_t last_seq = feed->follower.chain.seq;
        json_auto_t *round = round_collect(feed);
        bool is_routine = json_array_size(round) == 0 && feed->follower.chain.seq != last_seq;
        deliver_round(trip, round);
        is_over = feed->has_ended || (is_log_whole && feed->is_drained);
        if (!trip->was_refused && (is_over || feed->follower.chain.seq > trip->report->owed_seq))
            trip->report->owed_seq = is_over ? COURIER_DONE : feed->follower.chain.seq;
        bool must_catch_up = !feed->is_drained && !format_is_summary(feed->receiver->format);
        if (!is_over && !trip->is_recalled) {
            rest(trip, must_catch_up ? 0 : is_routine ? LOOK_MS : PACE_MS);
        } else if (!is_over && was_recalled && feed->is_drained) {
            /* The log has no end, so the keeper was killed, and its proxy may yet write what it was holding. */
            rest(trip, PACE_MS);
            is_log_whole = true;
        }
    }
}

static _Noreturn void run(struct trip *trip, const struct feed_source *source)
{
    /* The workload may have the terminal, and whoever reads our standard error waits for its last holder. */
    dup2(STDOUT_FILENO, STDERR_FILENO);
    struct feed feed;
    if (feed_open(source, trip->sink->receiver, trip->report->owed_seq, &feed, &trip->report->failure))
        follow(trip, &feed);
    _exit(0);
}

bool courier_start(struct sink *sink, const struct feed_source *source, uint64_t from_seq, struct courier *out,
                   struct error *error)
{
    struct courier_report *report =
        mmap(NULL, sizeof *report, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (report == MAP_FAILED)
        return error_set_errno(error, NULL, "cannot share memory");
    report->owed_seq = from_seq;
    if (!worker_fork(&out->process, error)) {
        munmap(report, sizeof *report);
        return false;
    }
    if (!out->process.pid)
        run(&(struct trip){sink, report, .channel = out->process.channel}, source);
    out->report = report;
    return true;
}

void courier_recall(struct courier *courier)
{
    shutdown(courier->process.channel, SHUT_WR);
}

static bool has_finished(const struct courier *courier, int wait_ms)
{
    return poll(&(struct pollfd){courier->process.channel, POLLIN, 0}, 1, wait_ms) == 1;
}

bool courier_is_gone(const struct courier *courier)
{
    return has_finished(courier, 0);
}

bool courier_is_over(const struct courier *courier, uint64_t recalled_us, uint64_t patience_us)
{
    uint64_t progress_us = courier->report->progress_us;
    return courier_is_gone(courier) ||
           clock_steady_us() > (progress_us > recalled_us ? progress_us : recalled_us) + patience_us;
}

struct courier_report courier_finish(struct courier *courier, uint64_t recalled_us, uint64_t patience_us)
{
    while (!courier_is_over(courier, recalled_us, patience_us))
        has_finished(courier, LOOK_MS);
    bool is_late = !courier_is_gone(courier);
    if (is_late) {
        kill(courier->process.pid, SIGKILL);
        kill(-courier->process.pid, SIGKILL);
    }
    int status = child_reap(courier->process.pid);
    fd_close(&courier->process.channel);
    struct courier_report report = *courier->report;
    munmap(courier->report, sizeof report);
    courier->report = NULL;
    if (status && !is_late)
        error_set(&report.failure, NULL, "the process that sends to it %s",
                  child_exit_status(status) == EXIT_LYCHGATE_FAILED ? "ran out of memory"
                                                                    : child_describe(status).text);
    else if (!report.failure.cause[0])
        error_set(&report.failure, NULL, "it did not answer in time");
    return report;
}
