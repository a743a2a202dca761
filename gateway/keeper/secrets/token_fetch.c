#include "gateway/keeper/secrets/token_fetch.h"

#include "base/memory.h"
#include "gateway/keeper/post.h"
#include "gateway/net/dialer.h"

enum { LIMIT_S = 20 };

bool token_fetch(const struct token_request *request, const struct upstream_names *names,
                 const struct upstream_access *access, struct arena *arena, struct grant_answer *out,
                 struct error *error)
{
    struct dialer *dialer = arena_alloc(arena, 1, sizeof *dialer);
    dialer->loop = arena_alloc(arena, 1, sizeof *dialer->loop);
    dialer->loop->events = memory_require(event_base_new());
    struct post post = {&request->url, &request->head, request->body, LIMIT_S};
    struct post_answer answer;
    if (!dialer_set_up(dialer, names, access, ROOTS_ON_DEMAND, arena, error) ||
        !post_and_wait(dialer->loop, pool_new(dialer), &post, arena, &answer, error))
        return false;
    out->status = answer.status;
    out->date = answer.date;
    out->body = answer.body;
    return true;
}
