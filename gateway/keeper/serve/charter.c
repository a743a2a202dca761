#include "gateway/keeper/serve/charter.h"

#include <errno.h>

#include "base/file.h"
#include "base/memory.h"

bool charter_load(struct event_base *events, const char *folder, const char *name, struct secret_answers *answers,
                  struct charter **out, struct error *error)
{
    struct charter *charter = *out = memory_new(sizeof *charter);
    struct arena *arena = &charter->arena;
    charter->name = arena_printf(arena, "%s", name).ptr;
    charter->caller = caller_find(arena);
    charter->input.path = arena_printf(arena, "%s/%s.yaml", folder, name).ptr;
    CLEANUP(buffer_free) struct buffer text = {0};
    if (!file_read(charter->input.path, POLICY_MAX_BYTES, &text, error))
        return errno == ENOENT && error_set_fix(error, "write that policy, or take \"%s\" out of the config", name);
    charter->input.text = arena_copy(arena, buffer_view(&text));
    /* It is more likely half written than meant. */
    if (!span_trim(charter->input.text).len)
        return error_set(error, "to allow nothing, write allow: []", "%s is empty", charter->input.path);
    return policy_load(&charter->input, &charter->policy, error) &&
           view_plan(NULL, &charter->caller, arena, &charter->view, error) &&
           pantry_open(events, charter->policy, answers, &charter->view, &charter->pantry, error);
}

void charter_free(struct charter **charter)
{
    if (!*charter)
        return;
    pantry_close(&(*charter)->pantry);
    policy_free(&(*charter)->policy);
    arena_free(&(*charter)->arena);
    memory_free(charter);
}
