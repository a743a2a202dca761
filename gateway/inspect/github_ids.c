#include "gateway/inspect/github_ids.h"

#include "base/emit.h"
#include "base/text.h"
#include "gateway/inspect/json_member.h"

enum { ID_MAX_BYTES = 256 };

static const char question[] = "query LychgateIds($ids: [ID!]!) { nodes(ids: $ids) {"
                               " ... on Repository { nameWithOwner }"
                               " ... on RepositoryNode { repository { nameWithOwner } }"
                               " ... on Label { repository { nameWithOwner } }"
                               " ... on Milestone { repository { nameWithOwner } }"
                               " ... on PullRequestReviewThread { repository { nameWithOwner } } } }";

/* With no escape in it, it means the same in a document as in JSON. */
static bool is_plain(struct span id)
{
    return id.len && text_has_only(id, SPAN("_-+/="));
}

bool github_ids_check(struct github_ids *ids, struct span id, struct span repository, struct arena *arena,
                      struct error *error)
{
    if (id.len > ID_MAX_BYTES)
        return error_set(error, NULL, "an id is longer than %d bytes", ID_MAX_BYTES);
    if (!is_plain(id))
        return error_set(error, NULL, "an id is not written as GitHub writes them");
    size_t index = 0;
    while (index < ids->count && !span_equal(ids->items[index].text, id))
        index++;
    if (ids->trouble.len)
        return error_set(error, NULL, "its ids could not be looked up (%.*s)", SPAN_ARG(ids->trouble));
    if (ids->is_answered)
        return (index < ids->count && span_equal_nocase(ids->items[index].repository, repository)) ||
               error_set(error, NULL, "an id does not belong to %.*s", SPAN_ARG(repository));
    if (index == GITHUB_MAX_IDS)
        return error_set(error, NULL, "it has more than %d ids", GITHUB_MAX_IDS);
    if (index == ids->count)
        ARENA_PUSH(arena, ids->items, ids->count)->text = arena_copy(arena, id);
    return true;
}

void github_ids_ask(const struct github_ids *ids, struct buffer *out)
{
    emit_object(out, NULL);
    emit_string(out, "query", question);
    emit_object(out, "variables");
    emit_list(out, "ids");
    for (size_t i = 0; i < ids->count; i++)
        emit_span(out, NULL, ids->items[i].text);
    emit_list_end(out);
    emit_object_end(out);
    emit_object_end(out);
}

/* Empty if there is none. */
static struct span member(struct span object, const char *name)
{
    struct span value;
    return json_member(object, name, &value, &(struct error){0}) ? value : SPAN("");
}

static bool read_nodes(struct github_ids *ids, struct span body, struct arena *arena)
{
    CLEANUP(buffer_free) struct buffer scratch = {0};
    if (!json_check(body, &(struct error){0}))
        return false;
    struct span nodes = member(member(body, "data"), "nodes");
    if (!nodes.len || !json_enter(&nodes, '['))
        return false;
    for (size_t i = 0; i < ids->count; i++) {
        if (!json_has_next(&nodes))
            return false;
        struct span node = json_take(&nodes), holder = member(node, "repository");
        struct span name = member(holder.len ? holder : node, "nameWithOwner");
        if (json_is_string(name))
            ids->items[i].repository = arena_copy(arena, json_text(name, &scratch));
    }
    return !json_has_next(&nodes);
}

void github_ids_answer(struct github_ids *ids, unsigned status, struct span body, struct arena *arena)
{
    ids->is_answered = true;
    if (status != 200)
        ids->trouble = arena_printf(arena, "status %u", status);
    else if (!read_nodes(ids, body, arena))
        ids->trouble = SPAN("the answer does not list them");
}
