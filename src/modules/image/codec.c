/* What the file formats share. */
#include "codec.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool sink_reserve(byte_sink *sink, size_t count) {
    if (count <= sink->capacity - sink->size)
        return true;
    size_t capacity = 2 * sink->size + count;
    uint8_t *data = realloc(sink->data, capacity);
    if (!data)
        return false;
    sink->data = data;
    sink->capacity = capacity;
    return true;
}

bool sink_append(byte_sink *sink, const void *bytes, size_t count) {
    if (!sink_reserve(sink, count))
        return false;
    if (count)
        memcpy(sink->data + sink->size, bytes, count);
    sink->size += count;
    return true;
}

bool refuse(char *cause, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, CAUSE_SIZE, format, arguments);
    va_end(arguments);
    return false;
}
