#include "gateway/proxy/orders.h"

#include "gateway/proxy/amendments.h"
#include "gateway/proxy/approval.h"
#include "gateway/proxy/keeper_link.h"

static bool note(struct proxy *proxy, const struct steering_order *order, UNUSED struct buffer *out,
                 UNUSED struct error *error)
{
    journal_begin_policy(&proxy->journal, order->text);
    journal_end(&proxy->journal);
    return true;
}

static bool (*const verbs[STEER_VERBS])(struct proxy *, const struct steering_order *, struct buffer *,
                                        struct error *) = {
    [STEER_GRANT] = amendments_grant,   [STEER_REVOKE] = amendments_revoke,
    [STEER_RELOAD] = amendments_reload, [STEER_GRANTS] = amendments_list,
    [STEER_APPROVE] = approvals_decide, [STEER_REFUSE] = approvals_decide,
    [STEER_APPROVALS] = approvals_list, [STEER_NOTE] = note,
};

void orders_obey(struct proxy *proxy, struct parcel *parcel)
{
    struct steering_order order = steering_order_unpack(parcel);
    struct steering_answer answer = {0};
    CLEANUP(buffer_free) struct buffer json = {0};
    emit_object(&json, NULL);
    if (verbs[order.verb](proxy, &order, &json, &answer.error)) {
        emit_object_end(&json);
        answer.json = buffer_view(&json);
    }
    journal_flush(&proxy->journal);
    CLEANUP(parcel_free) struct parcel reply = {0};
    steering_answer_pack(&answer, &reply);
    keeper_link_tell(proxy->journal.keeper, &reply);
}
