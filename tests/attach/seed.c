/* The file in seeds/, after the name that is sought in it:
 * cc -O2 -shared -fPIC -nostdlib -Wl,-z,noseparate-code,-z,norelro seed.c */
#include <sys/sdt.h>

int elsewhere(int number);
static volatile int total;

int f(int number)
{
    STAP_PROBE3(a, b, number, total, 7);
    return number ? elsewhere(number) : 0;
}

int g(void)
{
    return f(total) + 1;
}
