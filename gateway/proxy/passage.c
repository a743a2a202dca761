#include "gateway/proxy/passage.h"

#include "base/memory.h"
#include "gateway/proxy/proxy.h"

void passage_open(struct proxy *proxy, struct passage *passage)
{
    if (!passage->policy)
        LIST_INSERT_HEAD(&proxy->passages.open, passage, in_proxy);
    passage->policy = proxy->policy;
}

void passage_close(struct passage *passage)
{
    if (passage->policy)
        LIST_REMOVE(passage, in_proxy);
    passage->policy = NULL;
}

void passages_settle(struct proxy *proxy)
{
    struct passage *passage;
    LIST_FOREACH (passage, &proxy->passages.open, in_proxy)
        if (passage->settle)
            passage->settle(passage);
    shares_flush(proxy->shares);
}

static void move_first(struct passage_list *from, struct passage_list *to)
{
    struct passage *passage = LIST_FIRST(from);
    LIST_REMOVE(passage, in_proxy);
    LIST_INSERT_HEAD(to, passage, in_proxy);
}

/* A review can end other passages, so no pointer to the next one is kept across it. */
static void review_all(struct passages *passages)
{
    struct passage_list due = {0};
    while (!LIST_EMPTY(&passages->open))
        move_first(&passages->open, &due);
    while (!LIST_EMPTY(&due)) {
        move_first(&due, &passages->open);
        struct passage *passage = LIST_FIRST(&passages->open);
        passage->review(passage);
    }
}

static bool is_in_use(const struct passages *passages, const struct policy *policy)
{
    const struct passage *passage;
    LIST_FOREACH (passage, &passages->open, in_proxy)
        if (passage->policy == policy)
            return true;
    return false;
}

static void retire(struct passages *passages, struct policy *policy)
{
    passages->retired = memory_resize(passages->retired, passages->retired_count + 1, sizeof(struct policy *));
    passages->retired[passages->retired_count++] = policy;
    size_t kept = 0;
    for (size_t i = 0; i < passages->retired_count; i++) {
        if (is_in_use(passages, passages->retired[i]))
            passages->retired[kept++] = passages->retired[i];
        else
            policy_free(&passages->retired[i]);
    }
    passages->retired_count = kept;
}

void passages_replace_policy(struct proxy *proxy, struct policy *policy)
{
    struct policy *old = proxy->policy;
    proxy->policy = policy;
    limits_adopt(proxy->limits, policy);
    review_all(&proxy->passages);
    if (old != proxy->first_policy)
        retire(&proxy->passages, old);
}
