/* What the keeper's and the commands' modules read, keep or pass on: all of it at a limit, and not past one. */
#include <fcntl.h>
#include <netdb.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "gateway/audit/digest.h"
#include "gateway/audit/openings.h"
#include "gateway/cli/prompts.h"
#include "gateway/keeper/alerts/formats.h"
#include "gateway/keeper/control/events.h"
#include "gateway/keeper/guard/findings.h"
#include "gateway/keeper/guard/repository.h"
#include "gateway/keeper/guard/search.h"
#include "gateway/keeper/ledger/names.h"
#include "gateway/keeper/ledger/store_addresses.h"
#include "gateway/keeper/log/denials.h"
#include "gateway/keeper/streams/tail.h"
#include "gateway/keeper/workspace/leftovers.h"
#include "gateway/keeper/workspace/wants.h"
#include "tests/unit/bounds.h"

enum { KIB = 1024, MIB = 1024 * KIB };

#define RECORD(members) "{\"task\":\"t\",\"seq\":1,\"event\":\"request\",\"prev\":\"\"," members
#define DENIAL RECORD("\"verdict\":\"deny\",\"reason\":\"not-allowed\",\"method\":\"GET\",\"host\":\"h\",\"path\":\"")

static char top[] = "/tmp/lychgate-bounds-XXXXXX";

static const char *new_folder(void)
{
    char *folder = (char *)arena_printf(&arena, "%s/XXXXXX", top).ptr;
    assert_non_null(mkdtemp(folder));
    return route_trace("/", folder, &arena).end;
}

static const char *new_file(const char *folder, struct span content)
{
    const char *path = arena_printf(&arena, "%s/file", folder).ptr;
    CLEANUP(fd_close) int fd = creat(path, 0600);
    assert_true(fd_write_all(fd, content));
    return path;
}

static void ignore_head(UNUSED struct leg *leg, UNUSED const struct http_head *head)
{
}

/* The leg's owner is what it was given. */
static bool stay_full(struct leg *leg, struct span bytes)
{
    buffer_append(leg->owner, bytes);
    return false;
}

static bool event_backlog(size_t size)
{
    CLEANUP(buffer_free) struct buffer unread = {0};
    struct leg leg = {&(struct leg_ops){ignore_head, .send_data = stay_full}, .owner = &unread};
    struct call *call = memory_new(sizeof *call);
    *call = (struct call){.client = {"admin", .is_admin = true}, .leg = &leg};
    struct loop loop = {.events = event_base_new()};
    struct events events = {&loop, .roster = &(struct roster){0}};
    events_subscribe(&events, call);
    const struct entry entry = {.id = "t"};
    size_t framing = strlen("event: request\nid: t/1\ndata: \n\n");
    events_publish(&events, &entry, padded(RECORD("\"path\":\""), size - buffer_size(&unread) - framing, "\"}"));
    assert_int_equal(buffer_size(&unread), size);
    events_publish(&events, &entry, SPAN(RECORD("\"path\":\"/last\"}")));
    call->changed(call->context, call);
    struct span rest = span_skip(buffer_view(&unread), size);
    bool is_sent = span_contains(rest, SPAN("/last"));
    assert_int_not_equal(is_sent, span_contains(rest, SPAN("\"dropped\",\"count\":1}")));
    call->leg = NULL;
    events_review(&events, NULL, NULL);
    event_base_free(loop.events);
    return is_sent;
}

static bool counter_name(size_t size)
{
    char name[LEDGER_NAME_MAX_BYTES + 1];
    struct error error;
    bool is_made = counter_name_make(padded("", size - strlen(":c"), "").ptr, true,
                                     &(struct policy_credential){.name = "c"}, name, &error);
    assert_true(is_made || strstr(error.cause, "200 bytes"));
    return is_made;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's own names are reserved. */
/* The name "n3" has three addresses. */
int getaddrinfo(const char *name, UNUSED const char *service, UNUSED const struct addrinfo *hints,
                struct addrinfo **out)
{
    static struct sockaddr_in address = {.sin_family = AF_INET};
    static struct addrinfo list[10];
    *out = NULL;
    for (int i = 0; i < name[1] - '0'; *out = &list[i++])
        list[i] = (struct addrinfo){.ai_addr = (void *)&address, .ai_addrlen = sizeof address, .ai_next = *out};
    return 0;
}

void freeaddrinfo(UNUSED struct addrinfo *list)
{
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static void on_looked_up(UNUSED struct store_addresses *addresses, const char *failure)
{
    assert_null(failure);
}

static bool store_addresses(size_t count)
{
    struct store_addresses addresses = {event_base_new(), .done = on_looked_up};
    assert_true(host_parse(arena_printf(&arena, "n%zu", count), &addresses.host, &(struct error){0}));
    store_addresses_find(&addresses);
    event_base_dispatch(addresses.events);
    event_base_free(addresses.events);
    return addresses.found.count == count;
}

static bool link_count(size_t count)
{
    const char *folder = new_folder();
    for (size_t i = 0; i < count; i++)
        assert_int_equal(symlink(arena_printf(&arena, "%zu", i + 1).ptr, arena_printf(&arena, "%s/%zu", folder, i).ptr),
                         0);
    return route_trace(folder, "0", &arena).link_count == count;
}

static bool git_pointer(size_t size)
{
    const char *folder = new_folder();
    new_file(folder, padded("gitdir: ", size, "\n"));
    return repository_read_pointer(folder, "file", "gitdir: ", &arena);
}

static bool tracked_file(size_t size)
{
    struct span header = arena_printf(&arena, "blob %zu%c", size, '\0');
    char *blob = memcpy(arena_alloc(&arena, header.len + size, 1), header.ptr, header.len), hash[GIT_SHA256_BYTES];
    audit_digest((struct span){blob, header.len + size}, hash);
    return repository_file_matches(new_file(new_folder(), (struct span){blob + header.len, size}),
                                   (struct span){hash, sizeof hash});
}

static void note_closed(void *context, enum search_find find, UNUSED const char *folder)
{
    *(bool *)context |= find == SEARCH_CLOSED;
}

static bool searched_path(size_t size)
{
    char *path = (char *)padded(new_folder(), size, "").ptr;
    for (size_t at = strlen(top) + strlen("/XXXXXX"); at < size - 1; at += 200)
        path[at] = '/';
    assert_true(route_make_folders(path));
    CLEANUP(search_free) struct search search = {.arena = &arena};
    bool is_closed = false;
    search_add(&search, path);
    search_run(&search, &(struct search_listener){note_closed, &is_closed});
    return !is_closed;
}

static bool found_files(size_t count)
{
    CLEANUP(findings_free) struct findings findings = {0};
    for (size_t i = 0; i < count; i++)
        findings_add_file(&findings, arena_printf(&arena, "/%zu", i).ptr, "/aside");
    return !findings.unlisted;
}

static bool found_folders(size_t count)
{
    CLEANUP(findings_free) struct findings findings = {0};
    for (size_t i = 0; i < count; i++)
        findings_add_folder(&findings, arena_printf(&arena, "/%zu", i).ptr, false);
    return !findings.unlisted;
}

static bool found_repeats(size_t count)
{
    CLEANUP(findings_free) struct findings findings = {0};
    for (size_t i = 0; i < count; i++)
        findings_add_file(&findings, "/same", "/aside");
    return !findings.unlisted;
}

static bool wanted_names(size_t count)
{
    CLEANUP(wants_free) struct wants wants = {0};
    for (size_t i = 0; i < count; i++)
        wants_read_errors(&wants, arena_printf(&arena, "p%zu: not found", i));
    return wants.count == count;
}

static bool wanted_name_size(size_t size)
{
    CLEANUP(wants_free) struct wants wants = {0};
    wants_read_errors(&wants, padded("", size + strlen(": not found"), ": not found"));
    return map_get(&wants.by_name, padded("", size, ""));
}

static bool wanting_record(size_t size)
{
    CLEANUP(wants_free) struct wants wants = {0};
    wants_read_record(&wants, padded(RECORD("\"path\":\"/"), size, "/p\"}"));
    return wants.count;
}

static bool error_tail(size_t size)
{
    CLEANUP(tail_free) struct tail *tail = tail_new();
    tail_append(tail, SPAN("<"));
    tail_append(tail, padded("", size - 1, ""));
    return span_starts_with(tail_view(tail), SPAN("<"));
}

static bool denying_record(size_t size)
{
    CLEANUP(denials_free) struct denials denials = {0};
    denials_count(&denials, padded(DENIAL "/", size, "\"}"));
    return denials.count;
}

static bool denied_path(size_t size)
{
    CLEANUP(denials_free) struct denials denials = {0};
    denials_count(&denials, padded(DENIAL "/", strlen(DENIAL "\"}") + size, "1\"}"));
    denials_count(&denials, padded(DENIAL "/", strlen(DENIAL "\"}") + size, "2\"}"));
    return denials.count == 2;
}

/* The task's name makes the text that long, before its second alert. */
static bool slack_text(size_t size)
{
    json_auto_t *alerts = json_pack("[{s:s, s:s}]", "task", "", "severity", "low");
    CLEANUP(buffer_free) struct buffer message = {0};
    format_append(FORMAT_SLACK, alerts, &message);
    json_auto_t *shortest = json_loads(buffer_view_string(&message), 0, NULL);
    size -= json_string_length(json_object_get(shortest, "text"));
    json_array_append_new(alerts, json_pack("{s:s}", "severity", "medium"));
    json_object_set_new(json_array_get(alerts, 0), "task", json_string(padded("", size, "").ptr));
    format_append(FORMAT_SLACK, alerts, &message);
    bool is_listed = span_contains(buffer_view(&message), SPAN("medium: "));
    assert_int_not_equal(is_listed, span_contains(buffer_view(&message), SPAN("and 1 more")));
    return is_listed;
}

static bool record_members(size_t count)
{
    CLEANUP(buffer_free) struct buffer line = {0};
    for (size_t i = 1; i <= count; i++)
        buffer_printf(&line, "%c\"%s\":0", i == 1 ? '{' : ',', i == count ? "last" : "other");
    buffer_append_byte(&line, '}');
    CLEANUP(record_free) struct record record = {0};
    record_open(&record, buffer_view(&line));
    return record_value(&record, "last").len;
}

/* The second opening starts at that byte, counted from 1. */
static bool open_records(size_t start)
{
    const struct span lines[] = {padded("{\"seq\":1,\"verdict\":\"allow\",\"path\":\"", start - 1, "\"}"),
                                 SPAN("{\"seq\":2,\"verdict\":\"allow\"}"), SPAN("{\"seq\":3,\"of\":2}")};
    CLEANUP(openings_free) struct openings openings = {0};
    CLEANUP(record_free) struct record record = {0};
    bool is_found = false;
    for (size_t i = 0; i < COUNT(lines); i++) {
        record_open(&record, lines[i]);
        is_found = openings_follow(&openings, &record);
    }
    return is_found;
}

static bool offered_grants(size_t count)
{
    CLEANUP(prompts_free) struct prompts prompts = {0};
    for (size_t i = 0; i < count; i++) {
        json_auto_t *denial = json_pack("{s:s, s:o}", "reason", "not-allowed", "suggest", json_sprintf("h%zu", i));
        prompts_read(&prompts, &(struct remote){.socket = "s", .task = "t"}, denial);
    }
    return json_array_size(prompts.waiting) == count;
}

static const struct bound bounds[] = {
    {"event_backlog", MIB, event_backlog},
    {"counter_name", 200, counter_name},
    {"store_addresses", 8, store_addresses},
    {"link_count", 40, link_count},
    {"git_pointer", MIB, git_pointer},
    {"tracked_file", 16 * MIB, tracked_file},
    {"searched_path", 2 * KIB, searched_path},
    {"found_files", 1000, found_files},
    {"found_folders", 1000, found_folders},
    {"found_repeats", 3, found_repeats},
    {"wanted_names", 1000, wanted_names},
    {"wanted_name_size", 256, wanted_name_size},
    {"wanting_record", 256 * KIB, wanting_record},
    {"error_tail", 4000, error_tail},
    {"denying_record", 256 * KIB, denying_record},
    {"denied_path", 200, denied_path},
    {"slack_text", 3000, slack_text},
    {"record_members", 96, record_members},
    {"open_records", 16 * MIB, open_records},
    {"offered_grants", 1000, offered_grants},
};

int main(void)
{
    CLEANUP(fd_close) int folder = open(memory_require(mkdtemp(top)), O_RDONLY | O_DIRECTORY);
    int failures = RUN_ROWS(bounds, check_bound);
    return failures + !(leftovers_clear(folder) && rmdir(top) == 0);
}
