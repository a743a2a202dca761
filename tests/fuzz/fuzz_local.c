/* What lychgate reads on its own machine: files, flags, the kernel's texts, and what its neighbours there tell it. */
#include <grp.h>
#include <pwd.h>

#include "base/emit.h"
#include "certs/pem.h"
#include "gateway/cli/options.h"
#include "gateway/cli/subscription.h"
#include "gateway/keeper/ledger/page.h"
#include "gateway/keeper/limits/cgroup.h"
#include "gateway/keeper/limits/site.h"
#include "gateway/keeper/remote/description.h"
#include "gateway/keeper/secrets/secret_text.h"
#include "gateway/keeper/serve/config.h"
#include "sandbox-shim/limits/field.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/local/exec_memory.h"
#include "tests/fuzz/local/files.h"

#define CLIENT "clients: [{user: 7, policies: [a]}]\n"
#define TIMES_4(text) text text text text
#define TIMES_64(text) TIMES_4(TIMES_4(TIMES_4(text)))
#define NULL_POINTER "\0\0\0\0\0\0\0\0"

/* The first byte picks a row of `checks`. */
const struct seed fuzz_seeds[] = {
    {"a_config", ACCEPTED("alisten: [g.sock, '[::]:8443']\ntls: {certificate: c, key: k}\nmax-ttl: 1h\ndrain: 5s\n"
                          "proxy: {listen: 0.0.0.0, advertise: g.test, tls: {certificate: c}}\nstate: ~/s\n"
                          "clients:\n- {group: 7, admin: true}\n- {token: {command: [a], json: /b}, max-tasks: 2}\n")},
    {"a_store", ACCEPTED("a" CLIENT "limits: redis://me:p%40ss@r.test:6380/2\n")},
    {"tokens_in_the_clear", REFUSED("a" CLIENT "listen: 127.0.0.1:80\n")},
    {"a_secret", ACCEPTED("b\n\xef\xbb\xbf sk-1\xc2\xa0\r\n")},
    {"a_secret_in_json", ACCEPTED("b/a~1b/0\n{\"a/b\": [\"sk-\\u00e9\"]}")},
    {"a_secret_of_two_lines", REFUSED("b\nsk-1\nHost: a")},
    {"joined_pem", ACCEPTED("c  -----BEGIN A-----\r\nYQ==\n-----END A----------BEGIN B-----\n# -----BEGIN C-----")},
    {"a_counter", ACCEPTED("d 1 2000000 60 60000000 1 20 300 4 10 200 0 0")},
    {"flags", ACCEPTED("e--allow=a.test\n--mount\n.:rw\n--write\n--label\na=b\n--name\nn\n--\nsh\n-c")},
    {"a_flag_with_no_value", REFUSED("e--policy\n--json=1\n-x")},
    {"a_fronts_description",
     ACCEPTED("f{\"cwd\":\"\\u001b\",\"mounts\":[{\"source\":\"a\",\"target\":\"b\",\"mode\":\"ro\"}],\"task\":\"t\","
              "\"limits\":{\"pids\":{\"max\":1,\"by\":\"a\"},\"cpus\":null},\"host_sockets\":\"landlock\"}")},
    {"events", ACCEPTED("g:\n\nevent: a\nid: t/1\ndata: {}\n\ndata: {\"count\":2}\n\nid: u")},
    {"error_messages", ACCEPTED("hsh: 1: jq: not found\nNo such file or directory: 'a'\nspawn b ENOENT\r\n")},
    {"a_cgroup", ACCEPTED("i3:cpu,memory:/a:b\n0::/\n")},
    {"a_cgroup_out_of_sight", REFUSED("i3:memory:/../a\n")},
    {"a_kernels_field", ACCEPTED("jName:\ta\nPss:\t  12 kB\nPss: 1\n")},
    {"a_shebang", ACCEPTED("k#! /usr/bin/env -S A=b python3 -u\r\n")},
    {"an_elf_file", REFUSED("k\177ELF")},
    {"a_git_pointer", ACCEPTED("lgitdir: ..//c/./.git/worktrees/d/\r\n")},
    {"arguments_across_pages", ACCEPTED("m\4\0\34\0\34\0\0\0\0\0\0\0\xfe\x0f\0\0\0\0\0\0" NULL_POINTER "/bin/sh\0")},
    {"arguments_past_the_limit", REFUSED("m\4\0\4\0" TIMES_64("\4\1\0\0") TIMES_64("a long word") "\0")},
    {"endless_arguments", REFUSED("m\4\0\4\0")},
};
const size_t fuzz_seed_count = COUNT(fuzz_seeds);

/* The machine has no accounts, so that none is looked up. */
STAND_IN(struct passwd *, getpwnam)(UNUSED const char *name)
{
    return NULL;
}

STAND_IN(struct group *, getgrnam)(UNUSED const char *name)
{
    return NULL;
}

static bool check_config(struct span text, struct arena *arena)
{
    struct config config = {0};
    struct error error = {0};
    if (!config_parse("a/b.yaml", text, arena, &config, &error)) {
        REQUIRE(span_starts_with(span_view_string(error.cause), SPAN("a/b.yaml")));
        return false;
    }
    REQUIRE(config.entrance_count && config.client_count && config.max_ttl_us);
    REQUIRE(config_check_succession(&config, &config, &error));
    for (size_t i = 0; i < config.entrance_count; i++)
        REQUIRE(config.entrances[i].is_local || (config.tls.certificate && config.entrances[i].tcp.port));
    /* A client's id is 0, which is root's, only if the config says so. */
    for (const struct config_client *client = config.clients; client < config.clients + config.client_count; client++)
        REQUIRE(client->kind == CLIENT_TOKEN ? client->name != NULL
                                             : client->id || strchr(client->user ? client->user : client->group, '0'));
    return true;
}

/* The first line is a JSON pointer, or empty. */
static bool check_secret(struct span text, struct arena *arena)
{
    struct span pointer = fuzz_take_line(&text);
    struct secret_source source = {.json = pointer.len ? arena_copy(arena, pointer).ptr : NULL};
    CLEANUP(secret_free) struct secret *secret = NULL;
    struct error error;
    if (secret_text_pick(&source, text, &secret, &error) != SECRET_FOUND) {
        REQUIRE(!secret && (!strstr(error.cause, "sk-") || span_contains(pointer, SPAN("sk-"))));
        return false;
    }
    struct span bytes = secret_expose(secret);
    REQUIRE(bytes.len && span_equal(bytes, span_trim(bytes)) && (source.json || span_contains(text, bytes)));
    for (size_t i = 0; i < bytes.len; i++)
        REQUIRE((uint8_t)bytes.ptr[i] >= ' ');
    return true;
}

static bool check_pem(struct span text, UNUSED struct arena *arena)
{
    CLEANUP(buffer_free) struct buffer once = {0}, twice = {0};
    pem_append_tidy(&once, text);
    pem_append_tidy(&twice, buffer_view(&once));
    REQUIRE_SAME(buffer_view(&once), buffer_view(&twice));
    /* `pem_open` counts on this to leave no copy of a key behind. */
    REQUIRE(buffer_size(&once) <= 2 * text.len + 1);
    return span_contains(buffer_view(&once), SPAN("-----\n-----BEGIN "));
}

static bool check_counter(struct span text, UNUSED struct arena *arena)
{
    struct page page, again;
    if (!page_parse(text, &page))
        return false;
    struct ledger_entry entry = {LEDGER_ADMIT, .limits = {{5, 1000000}, .budget = page.counter.budget},
                                 .amounts = {1, 1}};
    entry.limits.period = text.len % PERIOD_COUNT;
    if (!page_apply(&page, &entry, UINT64_C(1800000000000000), &(struct shortfall){0}))
        return false;
    for (enum budget_kind kind = 0; kind < SHARED_KINDS; kind++)
        REQUIRE(!page.counter.budget.most[kind] || page.counter.spent[kind] <= page.counter.budget.most[kind]);
    CLEANUP(buffer_free) struct buffer written = {0};
    page_format(&written, &page);
    REQUIRE(page_parse(buffer_view(&written), &again) && again.since_us == page.since_us);
    REQUIRE(memcmp(again.counter.spent, page.counter.spent, sizeof page.counter.spent) == 0);
    return true;
}

static struct string_list split_lines(struct span text, struct arena *arena)
{
    struct string_list lines = {0};
    for (struct span line; span_next(&text, '\n', &line);)
        string_list_add(&lines, arena_copy(arena, line).ptr, arena);
    *ARENA_PUSH(arena, lines.items, lines.count) = NULL;
    lines.count--;
    return lines;
}

/* Each line is an argument. A workload's command line stays as it is, whatever looks like a flag in it. */
static bool check_flags(struct span text, struct arena *arena)
{
    struct string_list words = split_lines(text, arena);
    CLEANUP(options_free) struct options options = {0};
    struct error error = {0};
    bool is_valid = options_parse(words.items, ~0U, &options, &error);
    REQUIRE(is_valid || error.cause[0]);
    for (size_t i = 1; is_valid && i <= options.operands.count; i++)
        REQUIRE(i <= words.count && options.operands.items[options.operands.count - i] == words.items[words.count - i]);
    return is_valid;
}

static bool check_description(struct span text, UNUSED struct arena *arena)
{
    CLEANUP(buffer_free) struct buffer record = {0};
    emit_object(&record, NULL);
    emit_string(&record, "task", "t");
    description_emit(text, &record);
    emit_object_end(&record);
    require_printable(buffer_view(&record));
    json_auto_t *read = json_loadb(record.data, buffer_size(&record), JSON_REJECT_DUPLICATES, NULL);
    /* Readers take this for the start of a record, behind a torn one. */
    REQUIRE(read && !span_contains(buffer_view(&record), SPAN("{\"v\":1,")));
    return json_object_size(read) > 1;
}

static struct buffer read_events(struct pieces stream)
{
    CLEANUP(subscription_close) struct subscription subscription = SUBSCRIPTION_NONE;
    struct buffer heard = {0};
    while (pieces_next(&stream)) {
        buffer_append(&subscription.text, stream.piece);
        for (struct span task, record; subscription_next(&subscription, &task, &record);)
            buffer_printf(&heard, "%.*s %.*s\n", SPAN_ARG(task), SPAN_ARG(record));
    }
    return heard;
}

static bool check_events(struct span text, UNUSED struct arena *arena)
{
    CLEANUP(buffer_free) struct buffer whole = read_events(pieces_whole(text));
    CLEANUP(buffer_free) struct buffer split = read_events(pieces_cut(text, (unsigned)text.len));
    REQUIRE_SAME(buffer_view(&whole), buffer_view(&split));
    return buffer_size(&whole) > 0;
}

/* A missing program is noticed after anything, unless that has filled the list. */
static bool check_error_messages(struct span text, UNUSED struct arena *arena)
{
    enum { FULL_COUNT = 1000 };
    CLEANUP(wants_free) struct wants wants = {0};
    wants_read_errors(&wants, text);
    size_t count = wants.count;
    wants_read_errors(&wants, SPAN("rg: not found"));
    REQUIRE(wants.count <= FULL_COUNT && (map_get(&wants.by_name, SPAN("rg")) || count == FULL_COUNT));
    return count > 0;
}

/* The stand-in has no argument through which to find it. */
static struct span cgroup_file;

STAND_IN(struct span, cgroup_read)(UNUSED const char *folder, UNUSED const char *name, UNUSED struct arena *arena)
{
    return cgroup_file;
}

static bool check_cgroup(struct span text, struct arena *arena)
{
    cgroup_file = text;
    struct span folder = span_view_string(site_find_v1("memory", arena).folder);
    if (!span_drop_prefix(&folder, SPAN(CGROUP_MOUNTS "/memory")))
        return false;
    REQUIRE(span_contains(text, folder) && !span_starts_with(folder, SPAN("/..")) && !span_has_byte(folder, '\n'));
    return true;
}

static bool check_field(struct span text, struct arena *arena)
{
    uint64_t number = field_number(text, "Pss:");
    REQUIRE(!number || span_contains(text, arena_printf(arena, "%ju", (uintmax_t)number)));
    return number > 0;
}

static bool (*const checks[])(struct span text, struct arena *arena) = {
    check_config,      check_secret,         check_pem,    check_counter, check_flags,         check_description,
    check_events,      check_error_messages, check_cgroup, check_field,   files_check_shebang, files_check_pointer,
    exec_memory_check,
};

bool fuzz_one(struct span input, UNUSED unsigned chance)
{
    CLEANUP(arena_free) struct arena arena = {0};
    size_t choice = fuzz_take_choice(&input, 'a', COUNT(checks));
    return checks[choice](input, &arena);
}
