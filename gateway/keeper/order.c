#include "gateway/keeper/order.h"

#include "base/emit.h"

void task_order_emit_labels(const struct task_order *order, struct buffer *out)
{
    emit_object(out, "labels");
    for (size_t i = 0; i < order->labels.count; i++) {
        struct span key, value;
        span_split(span_view_string(order->labels.items[i]), '=', &key, &value);
        emit_pair(out, key, value);
    }
    emit_object_end(out);
}
