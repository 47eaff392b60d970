/* URLs that a program inside wants opened. They are matched against what is known to be safe, and
 * never parsed. */
#pragma once

#include "policy/plan.h"

#define BROWSER_NAME "xdg-open"
#define BROWSER_OTHER_SERVER "%s is another server on the host than inside"

/* Adds xdg-open and $BROWSER, which lead to our own command. */
int plan_browser(struct plan *plan);

/* Percent-encodes each byte that browser_target would refuse in a URL's path or query. */
const char *browser_encode(const char *url);

/* "HOST:PORT" of an https URL that every browser and shell script reads the same way. Otherwise
 * null, with a failure. */
const char *browser_target(const char *url);

/* Whether a program can take it only for an https URL: not for an option, a file or shell code. The
 * portal checks this much itself, in case the helper that judged the URL was taken over. */
bool browser_url_is_harmless(const char *url);

/* The port on localhost that an OAuth login returns to (its redirect_uri), or 0. */
uint16_t browser_login_port(const char *url);
