#include "gateway/keeper/serve/served_policy.h"

#include <errno.h>

#include "base/file.h"
#include "base/memory.h"

bool served_policy_load(struct event_base *events, const char *folder, const char *name, struct secret_answers *answers,
                        struct served_policy **out, struct error *error)
{
    struct served_policy *served = *out = memory_new(sizeof *served);
    struct arena *arena = &served->arena;
    served->name = arena_printf(arena, "%s", name).ptr;
    served->caller = caller_find(arena);
    served->input.path = arena_printf(arena, "%s/%s.yaml", folder, name).ptr;
    CLEANUP(buffer_free) struct buffer text = {0};
    if (!file_read(served->input.path, POLICY_MAX_BYTES, &text, error))
        return errno == ENOENT && error_set_fix(error, "write that policy, or take \"%s\" out of the config", name);
    served->input.text = arena_copy(arena, buffer_view(&text));
    /* It is more likely half written than meant. */
    if (!span_trim(served->input.text).len)
        return error_set(error, "to allow nothing, write allow: []", "%s is empty", served->input.path);
    return policy_load(&served->input, &served->policy, error) &&
           view_plan(NULL, &served->caller, arena, &served->view, error) &&
           secret_set_open(events, served->policy, answers, &served->view, &served->secrets, error);
}

void served_policy_free(struct served_policy **served)
{
    if (!*served)
        return;
    secret_set_close(&(*served)->secrets);
    policy_free(&(*served)->policy);
    arena_free(&(*served)->arena);
    memory_free(served);
}
