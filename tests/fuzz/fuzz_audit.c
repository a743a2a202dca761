/* Audit logs, which may have been tampered with. What is shown of one is printable, and no change to a chain passes. */
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "gateway/audit/follower.h"
#include "gateway/audit/openings.h"
#include "gateway/audit/verifier.h"
#include "gateway/audit/wording.h"
#include "gateway/audit/writer.h"
#include "gateway/cli/learn/needs.h"
#include "gateway/cli/report/page.h"
#include "gateway/cli/report/summary.h"
#include "gateway/keeper/alerts/formats.h"
#include "gateway/keeper/control/metrics.h"
#include "gateway/keeper/log/denials.h"
#include "gateway/keeper/workspace/wants.h"
#include "tests/fuzz/fuzz.h"

#define RECORD(seq, event, fields)                                                                                     \
    "{\"v\":1,\"task\":\"t\",\"seq\":" #seq ",\"event\":\"" event "\"," fields ",\"prev\":\"0\"}\n"

#define NO_HASH "0000000000000000000000000000000000000000000000000000000000000000"
#define START RECORD(0, "task.start", "\"argv\":[\"sh\",\"a b\\u001b\"],\"labels\":{\"a\":1}")
#define END RECORD(2, "task.end", "\"ended_by\":\"exit\",\"exit\":0,\"usage\":{\"sent\":1},\"denials\":[{}]")
#define REQUEST                                                                                                        \
    RECORD(1, "request", "\"verdict\":\"deny\",\"method\":\"GET\",\"scheme\":\"https\",\"host\":\"::1\",\"port\":4")
#define RESPONSE RECORD(1, "response", "\"of\":1,\"sent\":2048,\"error\":null,\"path\":\"/\",\"count\":2")

#define DENIAL                                                                                                         \
    RECORD(1, "request",                                                                                               \
           "\"time\":\"2027-01-02T09:00:00.1Z\",\"verdict\":\"deny\",\"reason\":\"not-allowed\",\"method\":\"GET\","   \
           "\"scheme\":\"https\",\"host\":\"a.test\",\"port\":443,\"path\":\"/a/"                                      \
           "12345\",\"suggest\":\"a.test\",\"count\":9223372036854775807")

/* A log, or after "=" a workload's text to write one with. */
const struct seed fuzz_seeds[] = {
    {"a_workloads_text", ACCEPTED("=\"}\n{\"v\":1,\"task\":\xff")},
    {"denials_beyond_counting", ACCEPTED(DENIAL DENIAL DENIAL)},
    {"a_bare_delete",
     ACCEPTED(RECORD(1, "request", "\"verdict\":\"deny\",\"reason\":\"not-allowed\",\"path\":\"/\x7f\""))},
    {"a_control_in_a_reason", ACCEPTED(RECORD(1, "request", "\"verdict\":\"deny\",\"reason\":\"\x7f\""))},
    {"a_control_in_a_suggestion", ACCEPTED(RECORD(1, "close", "\"suggest\":\"\\u001b\""))},
    {"markup", ACCEPTED(RECORD(1, "exec", "\"path\":\"/sh\",\"argv\":[\"sh\",\"-c\",\"a; <script>\"]"))},
    {"a_chains_start", ACCEPTED("{\"v\":1,\"task\":\"t\",\"seq\":0,\"event\":\"a\",\"prev\":\"" NO_HASH "\"}\n")},
    {"a_task", ACCEPTED(START END)},
    {"an_exchange", ACCEPTED(REQUEST RESPONSE)},
    {"a_torn_line", ACCEPTED("{\"v\":1,\"ta" RECORD(3, "exec", "\"argv\":[],\"path\":\"/a\"") "[1]")},
    {"no_record", REFUSED("{\"task\":1}\n")},
};
const size_t fuzz_seed_count = COUNT(fuzz_seeds);

static void require_json(const struct buffer *text)
{
    json_auto_t *value = json_loadb(text->data, buffer_size(text), JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    REQUIRE(value);
}

static void show_record(struct record *record)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    wording_append_subject(&text, record);
    wording_append_details(&text, record);
    buffer_append_string(&text, wording_verdict(record));
    REQUIRE(wording_tone(record) < TONE_COUNT && record_count(record) > 0);
    require_printable(buffer_view(&text));
}

static void show_alert(struct span line)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    json_auto_t *alert = json_loadb(line.ptr, line.len, JSON_ALLOW_NUL, NULL);
    if (!json_is_object(alert) || alert_severity(alert) == SEVERITY_INFO)
        return;
    alert_shorten(alert);
    alert_append_title(alert, &text);
    json_auto_t *batch = json_pack("[O]", alert);
    for (enum alert_format format = 0; format <= FORMAT_OCSF; format++)
        format_append(format, batch, &text);
    require_printable_lines(buffer_view(&text));
}

/* The keeper reads the log that a proxy writes, which the workload may have taken over. */
static void read_as_the_keeper(struct span log)
{
    CLEANUP(denials_free) struct denials denials = {0};
    CLEANUP(buffer_free) struct buffer summary = {0}, result = {0};
    CLEANUP(metrics_free) struct metrics metrics = {0};
    CLEANUP(wants_free) struct wants wants = {0};
    for (struct span line; span_next(&log, '\n', &line);) {
        denials_count(&denials, line);
        counters_add_record(metrics_counters(&metrics, "p", "o"), line);
        wants_read_record(&wants, line);
        show_alert(line);
    }
    denials_append_summary(&denials, &summary);
    metrics_append(&metrics, NULL, &summary);
    require_printable_lines(buffer_view(&summary));
    emit_object(&result, NULL);
    denials_emit(&denials, &result);
    emit_object_end(&result);
    require_json(&result);
}

static struct audit_reader open_log(struct span log)
{
    struct audit_reader reader = {.path = "log", .fd = memfd_create("log", MFD_CLOEXEC)};
    REQUIRE(fd_write_all(reader.fd, log) && lseek(reader.fd, 0, SEEK_SET) == 0);
    return reader;
}

static void learn_from(struct span log)
{
    CLEANUP(audit_reader_close) struct audit_reader reader = open_log(log);
    CLEANUP(needs_free) struct needs needs = {0};
    UNUSED bool is_read = needs_read(&needs, &reader, &(struct error){0});
    for (size_t i = 0; i < needs.left_out.count; i++)
        require_printable(span_view_string(needs.left_out.items[i]));
}

static void report_on(struct span log)
{
    CLEANUP(audit_reader_close) struct audit_reader reader = open_log(log);
    CLEANUP(buffer_free) struct buffer page = {0};
    json_auto_t *summary = summary_read(&reader);
    page_append(&page, summary);
    require_printable_lines(buffer_view(&page));
    REQUIRE(!span_contains(buffer_view(&page), SPAN("<script")));
}

/* Gives the number of records that continue the chain of the task "t". */
static size_t follow(struct span log)
{
    CLEANUP(audit_reader_close) struct audit_reader file = open_log(log);
    CLEANUP(audit_follower_free) struct audit_follower follower = audit_follower_new(file.fd, "t", &(struct chain){0});
    size_t count = 0;
    for (struct span record; audit_follower_next(&follower, &record); count++)
        REQUIRE(span_contains(log, record) && span_contains(record, follower.event));
    return count;
}

/* Gives the number of faults. */
static size_t read_log(struct span log, uint64_t *record_count)
{
    CLEANUP(audit_reader_close) struct audit_reader reader = open_log(log);
    CLEANUP(verifier_free) struct verifier verifier = {0};
    CLEANUP(openings_free) struct openings openings = {0};
    while (audit_reader_next_line(&reader)) {
        if (!verifier_add(&verifier, &reader))
            continue;
        show_record(&reader.record);
        struct record *opening = openings_follow(&openings, &reader.record);
        REQUIRE(!opening || record_number(opening, "seq") == record_number(&reader.record, "of"));
    }
    verifier_finish(&verifier, &reader);
    REQUIRE(verifier.fault_count <= VERIFIER_MAX_FAULTS && (verifier.fault_count || !reader.damaged_count));
    *record_count = reader.record_count;
    return verifier.fault_count;
}

static void write_log(struct span workloads_text, struct buffer *out)
{
    static const char *const events[] = {"task.start", "request", "task.end"};
    CLEANUP(fd_close) int fd = memfd_create("log", MFD_CLOEXEC);
    CLEANUP(audit_writer_free) struct audit_writer *writer = audit_writer_new(fd, "t", &(struct chain){0});
    for (size_t i = 0; i < COUNT(events); i++) {
        emit_span(audit_begin(writer, events[i]), "path", i == 1 ? workloads_text : SPAN(""));
        audit_end(writer);
    }
    REQUIRE(audit_flush(writer, &(struct error){0}) && lseek(fd, 0, SEEK_SET) == 0 && fd_read_all(fd, SIZE_MAX, out));
}

/* Another writer's torn line before each record hides none of them. */
static void check_following(struct span log, struct span torn)
{
    CLEANUP(buffer_free) struct buffer mixed = {0};
    for (struct span line; span_next(&log, '\n', &line);) {
        buffer_append(&mixed, torn);
        buffer_printf(&mixed, "%.*s\n", SPAN_ARG(line));
    }
    REQUIRE(follow(buffer_view(&mixed)) == 3 || span_contains(torn, SPAN("\"prev\"")));
}

/* Only a hash that is kept elsewhere vouches for the last line. */
static void check_chain(struct span workloads_text, unsigned chance)
{
    CLEANUP(buffer_free) struct buffer log = {0};
    uint64_t count;
    write_log(workloads_text, &log);
    REQUIRE(read_log(buffer_view(&log), &count) == 0 && count == 3);
    check_following(buffer_view(&log), workloads_text);
    size_t last_line = (size_t)((char *)memrchr(log.data, '\n', buffer_size(&log) - 1) - log.data) + 1;
    log.data[chance / 8 % last_line] ^= (char)(1 << chance % 8);
    REQUIRE(read_log(buffer_view(&log), &count) > 0);
}

bool fuzz_one(struct span input, unsigned chance)
{
    uint64_t count;
    if (span_drop_prefix(&input, SPAN("="))) {
        check_chain(input, chance);
        return true;
    }
    read_as_the_keeper(input);
    learn_from(input);
    report_on(input);
    follow(input);
    read_log(input, &count);
    return count > 0;
}
