#include "gateway/keeper/alerts/sink.h"

#include "base/memory.h"
#include "gateway/net/dialer.h"

static const struct sink_kind *const kinds[] = {
    [RECEIVER_WEBHOOK] = &webhook_sink,
    [RECEIVER_SYSLOG] = &syslog_sink,
    [RECEIVER_COMMAND] = &command_sink,
};

bool sinks_prepare(struct sinks *sinks, const struct sink_setting *setting, struct error *error)
{
    const struct policy *policy = setting->policy;
    sinks->setting = *setting;
    sinks->items = arena_alloc(setting->view->arena, policy->receiver_count, sizeof *sinks->items);
    for (size_t i = 0; i < policy->receiver_count; i++) {
        const struct receiver *receiver = &policy->receivers[i];
        sinks->items[sinks->count++] = (struct sink){receiver, .setting = &sinks->setting};
        if (!kinds[receiver->kind]->prepare(&sinks->items[i], error))
            return error_wrap(error, "%s: %s", receiver->place, receiver_kind_name(receiver->kind));
    }
    return true;
}

enum sink_result sink_send(struct sink *sink, const json_t *alerts, struct error *error)
{
    return kinds[sink->receiver->kind]->send(sink, alerts, error);
}

void sinks_free(struct sinks *sinks)
{
    for (size_t i = 0; i < sinks->count; i++)
        for (size_t k = 0; k < sinks->items[i].secret_count; k++)
            secret_free(&sinks->items[i].secrets[k].secret);
}

bool sink_read_secret(struct sink *sink, const struct secret_source *source, struct span *out, struct error *error)
{
    struct view *view = sink->setting->view;
    struct sink_secret *kept = ARENA_PUSH(view->arena, sink->secrets, sink->secret_count);
    kept->place = source->place;
    enum secret_finding finding = secret_source_fetch(source, sink->setting->answers, view, &kept->secret, error);
    if (finding == SECRET_ABSENT)
        error_set_fix(error, "put the secret there before you start lychgate, or take the receiver out");
    *out = secret_expose(kept->secret);
    return finding == SECRET_FOUND;
}

bool sink_go_online(struct sink *sink, struct error *error)
{
    /* A receiver is the policy's choice and not the workload's, and mostly has a private address. */
    static const struct address_range everywhere = {0};
    if (sink->pool)
        return true;
    if (!sink->loop.events)
        sink->loop.events = memory_require(event_base_new());
    sink->dialer.loop = &sink->loop;
    const struct sink_setting *setting = sink->setting;
    if (!dialer_set_up(&sink->dialer, &setting->policy->upstream.names, setting->access, ROOTS_ON_DEMAND,
                       setting->view->arena, error))
        return false;
    sink->dialer.private_ranges = &everywhere;
    sink->dialer.private_range_count = 1;
    sink->pool = pool_new(&sink->dialer);
    return true;
}
