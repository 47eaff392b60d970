/* cmocka, with the headers that it needs first. Its fail() gives way to ours. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#undef fail
#include <cmocka.h>
#undef fail
