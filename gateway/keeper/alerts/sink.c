#include "gateway/keeper/alerts/sink.h"

#include "base/memory.h"
#include "gateway/keeper/secret_source.h"
#include "gateway/net/dialer.h"

static const struct sink_kind *const kinds[] = {
    [RECEIVER_WEBHOOK] = &webhook_sink,
    [RECEIVER_SYSLOG] = &syslog_sink,
    [RECEIVER_COMMAND] = &command_sink,
};

bool sink_prepare(struct sink *sink, struct error *error)
{
    const struct receiver *receiver = sink->receiver;
    return kinds[receiver->kind]->prepare(sink, error) ||
           error_wrap(error, "%s: %s", receiver->place, receiver_kind_name(receiver->kind));
}

enum sink_result sink_send(struct sink *sink, const json_t *alerts, struct error *error)
{
    return kinds[sink->receiver->kind]->send(sink, alerts, error);
}

void sink_free(struct sink *sink)
{
    for (size_t i = 0; i < sink->secret_count; i++)
        secret_free(&sink->secrets[i].secret);
}

static enum secret_finding read_one(struct secret_source source, struct view *view, struct secret **out,
                                    struct error *error)
{
    if (source.kind == SECRET_FROM_COMMAND)
        source.command = secret_command_resolve(&source.command, view);
    CLEANUP(buffer_wipe) struct buffer text = {0};
    enum secret_finding finding = secret_source_read(&source, view, &text, error);
    return finding == SECRET_FOUND ? secret_source_pick(&source, buffer_view(&text), out, error) : finding;
}

bool sink_read_secret(struct sink *sink, const struct secret_source *source, struct span *out, struct error *error)
{
    struct view *view = sink->setting->view;
    struct sink_secret *kept = ARENA_PUSH(view->arena, sink->secrets, sink->secret_count);
    kept->place = source->place;
    enum secret_finding finding = secret_source_find_shown(source, view, error) ? SECRET_FAULTY : SECRET_ABSENT;
    for (; source && finding == SECRET_ABSENT; source = source->next)
        finding = read_one(*source, view, &kept->secret, error);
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
