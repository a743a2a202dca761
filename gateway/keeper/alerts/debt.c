#include "gateway/keeper/alerts/debt.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/file.h"

enum { NOTE_MAX_BYTES = 4 * POLICY_MAX_BYTES };

static const char *find_folder(const struct view *view)
{
    return arena_printf(view->arena, "%s/undelivered", view->caller->state_folder).ptr;
}

static const char *find_note(const struct view *view, const struct chain *chain)
{
    CLEANUP(buffer_free) struct buffer name = {0};
    hex_encode(&name, (struct span){chain->prev, sizeof chain->prev});
    return arena_printf(view->arena, "%s/%s", find_folder(view), buffer_view_string(&name)).ptr;
}

bool debt_write(const struct view *view, const struct chain *chain, const struct debt *debt)
{
    struct policy_input input = debt->input;
    if (input.path)
        input.path = route_tidy(view->current_folder, input.path, view->arena);
    CLEANUP(parcel_free) struct parcel parcel = {0};
    parcel_add_value(&parcel, debt->owed_seqs, sizeof debt->owed_seqs);
    policy_input_add_to_parcel(&input, &parcel);
    return route_make_folders(find_folder(view)) &&
           file_replace(AT_FDCWD, find_note(view, chain), buffer_view(&parcel.bytes), FILE_PRIVATE);
}

void debt_clear(const struct view *view, const struct chain *chain)
{
    unlink(find_note(view, chain));
}

bool debt_read(const struct view *view, const struct chain *chain, struct parcel *storage, struct debt *out)
{
    if (!file_read(find_note(view, chain), NOTE_MAX_BYTES, &storage->bytes, &(struct error){0}))
        return false;
    storage->reader = (struct cursor){.rest = buffer_view(&storage->bytes)};
    parcel_value(storage, out->owed_seqs, sizeof out->owed_seqs);
    out->input = policy_input_from_parcel(storage, view->arena);
    return parcel_read_whole(storage);
}
