/* The key `secret`. */
#pragma once

const char *secret_clean(const char *value);
