// Follows the code under test, and prints the result of each example as a literal.
#include <stdio.h>
static void conductor_text(const char *text) {
    if (!text) { printf("null"); return; }
    putchar('"');
    for (; *text; text++) *text == '\n' ? printf("\\n") : printf(*text == '"' || *text == '\\' ? "\\%c" : "%c", *text);
    putchar('"');
}
static void conductor_letter(char letter) { conductor_text((char[]){letter, 0}); }
static void conductor_whole(long long number) { printf("%lld", number); }
static void conductor_natural(unsigned long long number) { printf("%llu", number); }
static void conductor_real(double number) { printf("%.17g", number); }
#define CONDUCTOR_SHOW(call) { __auto_type result = call; printf("\n#result# "); _Generic(result, \
    char *: conductor_text, const char *: conductor_text, char: conductor_letter, float: conductor_real, \
    double: conductor_real, _Bool: conductor_whole, short: conductor_whole, int: conductor_whole, \
    long: conductor_whole, long long: conductor_whole, unsigned: conductor_natural, unsigned long: conductor_natural, \
    unsigned long long: conductor_natural)(result); puts(""); fflush(stdout); }
#pragma GCC diagnostic error "-Wincompatible-pointer-types"
#pragma GCC diagnostic error "-Wint-conversion"
int main(void) {
/* the calls */
}
