#include "gateway/keeper/control/entry.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/emit.h"
#include "base/encoding.h"

enum { US_PER_SECOND = 1000 * 1000, MAX_SHOWN_ARGV_BYTES = 16 << 10 };

bool entry_is_seen_by(const struct entry *entry, const struct api_client *client)
{
    return client->is_admin || (entry->owner && strcmp(entry->owner, client->key) == 0);
}

struct entry *entry_find(const struct roster *roster, const struct api_client *client, struct span id)
{
    struct entry *entry, *named = NULL;
    size_t named_count = 0;
    TAILQ_FOREACH (entry, roster, in_roster) {
        if (!entry_is_seen_by(entry, client))
            continue;
        if (span_equal(id, span_view_string(entry->id)))
            return entry;
        if (span_equal(id, span_view_string(entry->outcome->task))) {
            named = entry;
            named_count++;
        }
    }
    return named_count == 1 ? named : NULL;
}

/* A list of many tasks must stay small. The log has it whole. */
static void emit_command(const struct string_list *argv, struct buffer *out)
{
    emit_list(out, "argv");
    for (size_t i = 0, end = buffer_size(out) + MAX_SHOWN_ARGV_BYTES; i < argv->count && buffer_size(out) < end; i++)
        emit_span(out, NULL, span_first(span_view_string(argv->items[i]), end - buffer_size(out)));
    emit_list_end(out);
}

void entry_emit(const struct entry *entry, struct buffer *out)
{
    const struct task_order *order = entry->order;
    struct task_origin origin = task_origin(entry->task);
    uint64_t now_us = clock_steady_us();
    CLEANUP(buffer_free) struct buffer digits = {0};
    hex_encode(&digits, (struct span){origin.chain.prev, CHAIN_HASH_BYTES});
    emit_string(out, "id", entry->id);
    emit_string(out, "name", entry->outcome->task);
    emit_string(out, "user", order->view->caller->user);
    emit_number(out, "pid", getpid());
    emit_number(out, "ms", (now_us - origin.started_us) / 1000);
    if (entry->expires_us)
        emit_number(out, "seconds",
                    entry->expires_us > now_us ? (entry->expires_us - now_us + US_PER_SECOND - 1) / US_PER_SECOND : 0);
    emit_command(&order->argv, out);
    emit_string(out, "cwd", order->view->workdir);
    emit_string(out, "policy", entry->policy);
    task_order_emit_labels(order, out);
    emit_string(out, "audit", entry->outcome->audit);
    emit_span(out, "start_hash", buffer_view(&digits));
}

void entry_answer(const struct entry *entry, struct call *call)
{
    CLEANUP(buffer_free) struct buffer json = {0};
    emit_object(&json, NULL);
    entry_emit(entry, &json);
    emit_object_end(&json);
    call_answer(call, STATUS_OK, buffer_view(&json));
}
