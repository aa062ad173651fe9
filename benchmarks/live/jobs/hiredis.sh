# The hiredis library as its Python package carries it, with a faulty CMake project and two faults in its source.
mv vendor/hiredis /tmp/hiredis && find . -mindepth 1 -delete && cp /tmp/hiredis/*.[ch] . && rm -f test.c ssl.c
cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.16)
project(hiredis C)
set(CMAKE_C_STANDARD 99)
set(CMAKE_VERBOSE_MAKEFILE ON)
add_compile_options(-Wall -Wextra -Wconversion)
add_library(hiredis STATIC async.c hiredis.c net.c read.c sds.c sockcompat.c)
add_executable(protocol tests/protocol.c)
target_link_libraries(protocol hiredis)
END
mkdir tests
cat >tests/protocol.c <<'END'
#include <stdio.h>
#include <string.h>
#include "hiredis.h"

static int failed;

static void check(const char *wire, int type, long long integer) {
    redisReader *reader = redisReaderCreate();
    redisReply *reply = NULL;
    redisReaderFeed(reader, wire, strlen(wire));
    redisReaderGetReply(reader, (void **)&reply);
    int good = reply && reply->type == type && reply->integer == integer;
    printf("reply %.*s: type %d value %lld %s\n", (int)strlen(wire) - 2, wire, reply ? reply->type : -1,
           reply ? reply->integer : 0, good ? "as expected" : "unexpected");
    failed += !good;
}

int main(void) {
    char wire[32];
    for (int n = 0; n < 300; n++) {
        int value = n == 171 ? -n : n * 7;
        snprintf(wire, sizeof wire, ":%d\r\n", value);
        check(wire, REDIS_REPLY_INTEGER, value);
        if (n == 90) check("#t\r\n", REDIS_REPLY_BOOL, 1);
    }
    return failed != 0;
}
END
sed -i 's/\*value = -v;/*value = v;/' read.c
sed -i 's/r->integer = bval != 0;/r->integer = bval == 0;/' hiredis.c
echo build >.gitignore
