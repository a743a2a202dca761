/* `lychgate budgets`: shows what tasks have spent of the limits that they share, or resets some. */

#include <signal.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "gateway/cli/command.h"
#include "gateway/cli/outline.h"
#include "gateway/keeper/ledger/names.h"
#include "gateway/keeper/paths/caller.h"
#include "gateway/keeper/serve/store.h"

struct visit {
    struct ledger_waiter waiter;
    struct event_base *events;
    struct ledger *ledger;
    json_t *counters; /* by name */
    bool is_applied, has_failed;
    struct error *error;
};

static json_t *describe_time(uint64_t time_us)
{
    char text[sizeof "2000-01-01T00:00:00Z"] = "";
    strftime(text, sizeof text, "%FT%TZ", gmtime_r(&(time_t){(time_t)(time_us / 1000 / 1000)}, &(struct tm){0}));
    return json_string(text);
}

static json_t *describe_page(struct page page, enum budget_period period)
{
    page_roll(&page, period, clock_wall_us());
    const struct counter *counter = &page.counter;
    json_t *object =
        json_pack("{s:o, s:o*}", "since", describe_time(page.since_us), "rate", outline_rate(&counter->rate));
    for (enum budget_kind kind = 0; kind < SHARED_KINDS; kind++)
        if (counter->spent[kind] || counter->budget.most[kind])
            json_object_set_new(
                object, budget_kind_name(kind),
                json_pack("{s:I, s:o*}", "spent", (json_int_t)counter->spent[kind], "budget",
                          counter->budget.most[kind] ? json_integer((json_int_t)counter->budget.most[kind]) : NULL));
    return object;
}

static void on_listed(struct ledger_waiter *waiter, struct span name, const struct page *page)
{
    struct visit *visit = CONTAINER_OF(waiter, struct visit, waiter);
    json_auto_t *key = outline_span(name);
    json_object_set_new(visit->counters, json_string_value(key),
                        page ? describe_page(*page, counter_name_period(name)) : json_pack("{s:b}", "damaged", true));
}

static void on_done(struct ledger_waiter *waiter, const struct ledger_result *result)
{
    struct visit *visit = CONTAINER_OF(waiter, struct visit, waiter);
    visit->is_applied = result->is_applied;
    visit->has_failed = result->failure != NULL;
    if (result->failure)
        *visit->error = *result->failure;
}

static bool ask(struct visit *visit, const struct ledger_entry *entry)
{
    ledger_post(visit->ledger, entry, &visit->waiter);
    while (visit->waiter.job)
        event_base_loop(visit->events, EVLOOP_ONCE);
    return !visit->has_failed;
}

static bool list(struct visit *visit, bool as_json)
{
    json_auto_t *counters = visit->counters = json_object();
    CLEANUP(buffer_free) struct buffer text = {0};
    if (!ask(visit, &(struct ledger_entry){.action = LEDGER_LIST}))
        return false;
    if (as_json || json_object_size(counters))
        outline_append(&text, json_pack("{s:O}", "counters", counters), as_json);
    else
        buffer_append_string(&text, "Nothing has been charged to a shared-rate or a shared-budget.\n");
    return command_print(&text, visit->error);
}

static bool reset(struct visit *visit, struct span name)
{
    struct ledger_entry entry = {.action = LEDGER_RESET};
    visit->is_applied = false;
    if (counter_name_is_valid(name)) {
        memcpy(entry.name, name.ptr, name.len);
        if (!ask(visit, &entry))
            return false;
    }
    return visit->is_applied || error_set(visit->error, "`lychgate budgets` lists them; a gateway's need its --config",
                                          "there is no counter \"%.*s\"", SPAN_ARG(name));
}

static bool open_ledger(struct visit *visit, struct options *options)
{
    if (!options->config) {
        visit->ledger = ledger_open_files(visit->events, caller_find(&options->arena).state_folder);
        return true;
    }
    CLEANUP(buffer_free) struct buffer text = {0};
    struct config config = {0};
    return file_read(options->config, POLICY_MAX_BYTES, &text, visit->error) &&
           config_parse(options->config, buffer_view(&text), &options->arena, &config, visit->error) &&
           store_open(visit->events, &config, &visit->ledger, visit->error);
}

static void leave(struct visit *visit)
{
    ledger_close(&visit->ledger);
    event_base_free(visit->events);
}

static bool manage_budgets(struct options *options, UNUSED int *status, struct error *error)
{
    struct string_list words = options->operands;
    bool is_listing = words.count == 0 || (words.count == 1 && strcmp(words.items[0], "list") == 0);
    if (!is_listing && (words.count == 1 || strcmp(words.items[0], "reset") != 0))
        return error_set(error, "write lychgate budgets list, or lychgate budgets reset NAME…",
                         "that is neither a listing nor a reset");
    signal(SIGPIPE, SIG_IGN);
    CLEANUP(leave)
    struct visit visit = {{on_done, .listed = on_listed}, memory_require(event_base_new()), .error = error};
    if (!open_ledger(&visit, options))
        return false;
    if (is_listing)
        return list(&visit, options->wants_json);
    for (size_t i = 1; i < words.count; i++)
        if (!reset(&visit, span_view_string(words.items[i])))
            return false;
    return true;
}

const struct command budgets_command = {
    .name = "budgets",
    .usage = "[--config FILE] [list [--json] | reset NAME…]",
    .summary = "Show what has been spent of shared rates and budgets, or reset some.",
    .groups = OPTIONS_CONFIG | OPTIONS_JSON,
    .max_operands = SIZE_MAX,
    .run = manage_budgets,
};
