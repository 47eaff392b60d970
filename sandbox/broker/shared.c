#include "sandbox/broker/shared.h"

struct broker broker;

void broker_tell(const struct broker_message *message, const struct message_fds *fds)
{
    (void)message_send(broker.control, message, sizeof *message, fds);
}
