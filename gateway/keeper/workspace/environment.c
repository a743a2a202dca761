#include "gateway/keeper/workspace/environment.h"

#include <stdlib.h>

#include "certs/trust.h"
#include "gateway/keeper/paths/programs.h"

/* The terminal's and the locale's. */
static const char *const passed_on[] = {
    "TERM",         "COLORTERM",  "NO_COLOR",          "LANG",           "LANGUAGE",    "TZ",
    "LC_ALL",       "LC_COLLATE", "LC_CTYPE",          "LC_MESSAGES",    "LC_MONETARY", "LC_NUMERIC",
    "LC_TIME",      "LC_ADDRESS", "LC_IDENTIFICATION", "LC_MEASUREMENT", "LC_NAME",     "LC_PAPER",
    "LC_TELEPHONE",
};

/* A later value takes the place of an earlier one. */
static void put(struct string_list *environment, const char *entry, struct arena *arena)
{
    size_t name_bytes = strcspn(entry, "=") + 1, index = 0;
    while (index < environment->count && strncmp(environment->items[index], entry, name_bytes) != 0)
        index++;
    *(index < environment->count ? &environment->items[index]
                                 : ARENA_PUSH(arena, environment->items, environment->count)) = entry;
}

static void set(struct string_list *environment, const char *name, const char *value, struct arena *arena)
{
    if (value)
        put(environment, arena_printf(arena, "%s=%s", name, value).ptr, arena);
}

/* PATH is the first variable. */
void environment_extend_path(struct string_list *environment, const char *folder, bool goes_first, struct arena *arena)
{
    const char *path = environment->items[0] + strlen("PATH=");
    for (struct span rest = span_view_string(path), entry; span_next(&rest, ':', &entry);)
        if (span_equal(entry, span_view_string(folder)))
            return;
    environment->items[0] =
        arena_printf(arena, "PATH=%s:%s", goes_first ? folder : path, goes_first ? path : folder).ptr;
}

struct string_list environment_make(const struct task_order *order)
{
    struct arena *arena = order->view->arena;
    struct string_list environment = {0};
    set(&environment, "PATH", programs_search_path(), arena);
    set(&environment, "HOME", order->view->home, arena);
    set(&environment, "USER", order->view->caller->user, arena);
    for (size_t i = 0; i < COUNT(passed_on); i++)
        set(&environment, passed_on[i], getenv(passed_on[i]), arena);
    struct string_list trust = trust_variables(arena);
    for (size_t i = 0; i < trust.count; i++)
        put(&environment, trust.items[i], arena);
    environment_put_all(&environment, &order->tools->variables, arena);
    for (size_t i = 0; i < order->policy->sandbox.env_count; i++) {
        const struct policy_variable *variable = &order->policy->sandbox.env[i];
        set(&environment, variable->name, variable->value ? variable->value : getenv(variable->name), arena);
    }
    for (size_t i = order->tools->folders.count; i--;)
        environment_extend_path(&environment, order->tools->folders.items[i], true, arena);
    if (order->tools->commands_folder)
        environment_extend_path(&environment, order->tools->commands_folder, false, arena);
    return environment;
}

void environment_put_all(struct string_list *environment, const struct string_list *entries, struct arena *arena)
{
    for (size_t i = 0; i < entries->count; i++)
        put(environment, entries->items[i], arena);
}
