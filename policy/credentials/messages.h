/* What the keeper asks of the warden that holds the host's login files. Each message is one JSON
 * object on a SOCK_SEQPACKET socket, and each question gets one reply.
 *
 *   "ask"      With                          The reply has
 *   list                                     only what every reply has
 *   refresh    "provider", "token" (the      "token": the real refresh token. Every other run now
 *              client's stand-in)            waits for the next question, or for 15 s. Or "answer",
 *                                            if the host's login is newer than the client's
 *   store      "provider", "answer" (the     "answer", with stand-ins. After refresh the tokens are
 *              token endpoint's)             in the host's file; else the agent's file brings them
 *
 * Every reply has "error", or "credentials": [{"stand_in", "value", "provider", "sent"}]. */
#pragma once

enum { LOGIN_MESSAGE_MAX = 192 << 10, TOKEN_ANSWER_MAX = 64 << 10 };
