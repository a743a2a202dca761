#include "gateway/keeper/log/start_record.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "base/emit.h"
#include "base/encoding.h"
#include "gateway/audit/digest.h"
#include "rules/counter.h"

static void emit_rules(struct buffer *out, const char *key, const struct rule_list *rules)
{
    emit_list(out, key);
    for (size_t i = 0; i < rules->count; i++)
        emit_string(out, NULL, rules->items[i].text);
    emit_list_end(out);
}

static void emit_budget(struct buffer *out, const char *key, const struct budget *budget)
{
    emit_object(out, key);
    for (enum budget_kind kind = 0; kind < BUDGET_KINDS; kind++)
        if (budget->most[kind])
            emit_number(out, budget_kind_name(kind), budget->most[kind]);
    emit_object_end(out);
}

static void emit_shared(struct buffer *out, const struct policy_credential *credential)
{
    const struct shared_limits *shared = &credential->shared;
    if (!counter_is_needed(&shared->rate, &shared->budget))
        return;
    CLEANUP(buffer_free) struct buffer rate = {0};
    buffer_printf(&rate, "%ju/%s", (uintmax_t)shared->rate.count, units_period_name(&shared->rate));
    emit_object(out, "shared");
    emit_string(out, "name", credential->shared_name);
    emit_string(out, "rate", shared->rate.count ? buffer_view_string(&rate) : NULL);
    emit_budget(out, "budget", &shared->budget);
    emit_string(out, "per", budget_period_name(shared->period));
    emit_object_end(out);
}

static void emit_policy(struct buffer *out, const struct task_order *order)
{
    char hash[CHAIN_HASH_BYTES];
    audit_digest(order->input->text, hash);
    CLEANUP(buffer_free) struct buffer digits = {0};
    hex_encode(&digits, (struct span){hash, sizeof hash});

    const struct policy *policy = order->policy;
    emit_object(out, "policy");
    emit_string(out, "name", order->input->path);
    emit_span(out, "hash", buffer_view(&digits));
    emit_string(out, "mode", policy->is_observing ? "observe" : "enforce");
    emit_rules(out, "allow", &policy->allow);
    emit_rules(out, "deny", &policy->deny);
    if (policy->ask.count)
        emit_rules(out, "ask", &policy->ask);
    emit_list(out, "credentials");
    for (size_t i = 0; i < policy->credential_count; i++) {
        emit_object(out, NULL);
        emit_string(out, "name", policy->credentials[i].name);
        emit_rules(out, "scope", &policy->credentials[i].scope);
        emit_budget(out, "budget", &policy->credentials[i].budget);
        emit_shared(out, &policy->credentials[i]);
        emit_object_end(out);
    }
    emit_list_end(out);
    emit_object_end(out);
}

void start_record_emit(struct buffer *out, const struct front *front)
{
    const struct task_order *order = front->order;
    struct utsname machine = {0};
    uname(&machine);
    emit_strings(out, "argv", order->argv.items, order->argv.count);
    emit_string(out, "door", front->kind->name);
    emit_string(out, "user", order->view->caller->user);
    emit_string(out, "machine", machine.nodename);
    emit_number(out, "keeper_pid", getpid());
    task_order_emit_labels(order, out);
    emit_policy(out, order);
    front->kind->describe(front, out);
    proxy_emit_hearsay(out, front->is_hearsay);
}
