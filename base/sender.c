#include "base/sender.h"

/* Half a second at a stretch, and a twentieth of the time in the long run. */
enum { BURST_US = 500 * 1000, SHARE = 20 };

void sender_pack(const struct sender *sender, struct parcel *parcel)
{
    parcel_add_number(parcel, sender->pid);
    parcel_add_string(parcel, sender->program);
}

struct sender sender_unpack(struct parcel *parcel)
{
    struct sender sender = {.pid = (uint32_t)parcel_number_up_to(parcel, UINT32_MAX)};
    const char *program = parcel_string(parcel);
    memcpy(sender.program, program, strnlen(program, sizeof sender.program - 1));
    return sender;
}

bool sender_may_search(const struct sender_allowance *allowance, uint64_t now_us)
{
    return allowance->repaid_us < now_us + (uint64_t)BURST_US * SHARE;
}

void sender_charge(struct sender_allowance *allowance, uint64_t start_us, uint64_t end_us)
{
    allowance->repaid_us =
        (allowance->repaid_us > start_us ? allowance->repaid_us : start_us) + (end_us - start_us) * SHARE;
}
