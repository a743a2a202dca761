#include "base/steering.h"

#include "base/proxy_link.h"

void steering_order_pack(const struct steering_order *order, struct parcel *parcel)
{
    parcel->type = PROXY_ORDER;
    parcel_add_number(parcel, order->verb);
    parcel_add_bytes(parcel, order->text);
    parcel_add_number(parcel, order->lasts_us);
}

struct steering_order steering_order_unpack(struct parcel *parcel)
{
    struct steering_order order = {.verb = parcel_number_up_to(parcel, STEER_VERBS - 1)};
    order.text = parcel_bytes(parcel);
    order.lasts_us = parcel_number(parcel);
    return order;
}

void steering_answer_pack(const struct steering_answer *answer, struct parcel *parcel)
{
    parcel->type = PROXY_ANSWER;
    parcel_add_bytes(parcel, answer->json);
    parcel_add_error(parcel, &answer->error);
}

struct steering_answer steering_answer_unpack(struct parcel *parcel)
{
    struct steering_answer answer = {.json = parcel_bytes(parcel)};
    parcel_error(parcel, &answer.error);
    return answer;
}
