/* Reads the server name in a TLS ClientHello. Nothing is ever decrypted. */
#pragma once

#include "policy/net/name.h"
#include "sandbox/broker/cursor.h"

enum { HELLO_MAX = 1 << 15 };

/* From the start of a stream. The hello may span records. The name is empty if it has none. */
enum reading tls_read_server_name(const uint8_t *bytes, size_t size, char name[NAME_ROOM]);

/* Normalises a name from a client, and drops a final dot. Returns false if it is too long. */
bool read_server_name(struct cursor text, char name[NAME_ROOM]);
