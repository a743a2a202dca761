#include "gateway/keeper/alerts/feed.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/file.h"
#include "gateway/audit/member.h"

static json_t *parse(struct span record)
{
    return json_loadb(record.ptr, record.len, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
}

json_t *feed_find_start(int fd, off_t *offset, struct chain *chain)
{
    for (struct span line; lseek(fd, *offset, SEEK_SET) >= 0;) {
        CLEANUP(audit_follower_free) struct audit_follower follower = audit_follower_new(fd, "", &(struct chain){0});
        if (!audit_follower_next(&follower, &line))
            break;
        *offset = lseek(fd, 0, SEEK_CUR) - (off_t)buffer_size(&follower.unread);
        *chain = follower.chain;
        json_t *start = parse(line);
        if (start)
            return start;
    }
    return NULL;
}

bool feed_open(const struct feed_source *source, const struct receiver *receiver, uint64_t from_seq, struct feed *out,
               struct error *error)
{
    *out = (struct feed){source, receiver, from_seq, .follower.fd = open(source->log, O_RDONLY | O_CLOEXEC)};
    int fd = out->follower.fd;
    if (fd < 0)
        return error_set_errno(error, NULL, "cannot open %s", source->log);
    off_t offset = source->offset;
    for (struct chain chain; (out->start = feed_find_start(fd, &offset, &chain)); json_decref(out->start)) {
        if (memcmp(chain.prev, source->chain.prev, sizeof chain.prev) == 0) {
            lseek(fd, offset, SEEK_SET);
            out->follower = audit_follower_new(fd, member_text(out->start, "task"), &chain);
            return true;
        }
    }
    return error_set(error, NULL, "%s no longer holds the task's first record", source->log);
}

json_t *feed_next(struct feed *feed)
{
    const struct receiver *receiver = feed->receiver;
    bool owes_start = !feed->has_given_start && receiver->wants_all && feed->from_seq == 0;
    feed->has_given_start = true;
    feed->is_drained = false;
    if (owes_start)
        return json_copy(feed->start);
    for (struct span line; !feed->has_ended && audit_follower_next(&feed->follower, &line);) {
        if (feed->follower.chain.seq <= feed->from_seq || !(receiver->wants_all || alert_is_possible(line)))
            continue;
        json_auto_t *record = parse(line);
        feed->has_ended = alert_is_last(record);
        if (record && (receiver->wants_all || alert_severity(record) >= receiver->least ||
                       (feed->has_ended && receiver->wants_last_hash)))
            return json_incref(record);
    }
    feed->is_drained = true;
    return NULL;
}

void feed_complete(const struct feed *feed, json_t *record)
{
    CLEANUP(buffer_free) struct buffer hash = {0};
    hex_encode(&hash, (struct span){feed->follower.chain.prev, CHAIN_HASH_BYTES});
    if (!feed->receiver->wants_all)
        alert_shorten(record);
    json_object_set_new(record, "severity", json_string(severity_name(alert_severity(record))));
    json_object_set(record, "labels", json_object_get(feed->start, "labels"));
    json_object_set(record, "machine", json_object_get(feed->start, "machine"));
    json_object_set(record, "user", json_object_get(feed->start, "user"));
    json_object_set_new(record, "log", json_string(feed->source->log));
    json_object_set_new(record, "hash", json_string(buffer_view_string(&hash)));
}

void feed_close(struct feed *feed)
{
    fd_close(&feed->follower.fd);
    audit_follower_free(&feed->follower);
    json_decref(feed->start);
}
