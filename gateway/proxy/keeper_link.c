#include "gateway/proxy/keeper_link.h"

#include <unistd.h>

#include "base/memory.h"
#include "gateway/proxy/orders.h"

struct keeper_link {
    struct proxy *proxy;
    struct parcel incoming;
};

static void record_file(struct journal *journal, struct parcel *parcel)
{
    struct proxy_file file = proxy_file_unpack(parcel);
    struct buffer *record = journal_begin(journal, "file");
    proxy_file_emit(record, &file);
    proxy_emit_hearsay(record, journal->is_hearsay);
    journal_end(journal);
}

static void hand_on(struct proxy *proxy, struct parcel *parcel)
{
    if (parcel->type == PROXY_FILE)
        record_file(&proxy->journal, parcel);
    else if (parcel->type == PROXY_SHARE)
        shares_hear(proxy->shares, parcel);
    else if (parcel->type == PROXY_ORDER)
        orders_obey(proxy, parcel);
    else
        leases_hear(proxy->leases, parcel);
}

static void on_readable(int fd, UNUSED short what, void *context)
{
    struct keeper_link *link = context;
    enum parcel_status status = parcel_poll(fd, PROXY_MAX_PARCEL_BYTES, &link->incoming);
    if (status == PARCEL_CLOSED) {
        journal_flush(&link->proxy->journal);
        _exit(EXIT_LYCHGATE_FAILED);
    }
    if (status == PARCEL_READY) {
        hand_on(link->proxy, &link->incoming);
        parcel_free(&link->incoming);
    }
}

void keeper_link_listen(struct proxy *proxy, int keeper)
{
    struct keeper_link *link = memory_new(sizeof *link);
    link->proxy = proxy;
    event_add(memory_require(event_new(proxy->loop.events, keeper, EV_READ | EV_PERSIST, on_readable, link)), NULL);
}

void keeper_link_tell(int keeper, const struct parcel *parcel)
{
    UNUSED bool is_told = parcel_send(keeper, parcel, &(struct error){0});
}
