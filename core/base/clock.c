#include "core/base/clock.h"

#include <event2/event.h>
#include <stdio.h>
#include <string.h>

int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void timer_start(struct event *timer, int64_t milliseconds)
{
    struct timeval delay = {};
    if (milliseconds > 0)
        delay = (struct timeval){.tv_sec = milliseconds / 1000, .tv_usec = milliseconds % 1000 * 1000};
    event_add(timer, &delay);
}

void time_now_text(char text[TIME_TEXT_SIZE])
{
    struct timespec now;
    struct tm parts;
    clock_gettime(CLOCK_REALTIME, &now);
    size_t length = strftime(text, TIME_TEXT_SIZE, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &parts));
    snprintf(text + length, TIME_TEXT_SIZE - length, ".%03dZ", (int)(now.tv_nsec / 1000000));
}

bool time_parse(const char *text, time_t *seconds)
{
    struct tm parts = {};
    bool basic = !memchr(text, '-', strnlen(text, strlen("2000-")));
    const char *rest = strptime(text, basic ? "%Y%m%d" : "%Y-%m-%d", &parts);
    if (!rest || (*rest != 'T' && *rest != 't' && *rest != ' '))
        return false;
    rest = strptime(rest + 1, basic ? "%H%M%S" : "%H:%M:%S", &parts);
    if (rest && (*rest == '.' || *rest == ','))
        rest += 1 + strspn(rest + 1, "0123456789");
    if (rest && *rest != '\0')
        rest = strcmp(rest, "z") == 0 ? "" : strptime(rest, "%z", &parts);
    if (!rest || *rest != '\0')
        return false;
    long zone = parts.tm_gmtoff;
    *seconds = timegm(&parts) - zone;
    return true;
}
