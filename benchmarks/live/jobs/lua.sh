# Lua as the lupa package carries it, with a faulty makefile and three faults in its source.
mv third-party/lua54 /tmp/lua && find . -mindepth 1 -delete && cp -r /tmp/lua/*.[ch] . && rm -f onelua.c ltests.*
cat >Makefile <<'END'
CFLAGS = -O0 -std=gnu99 -Wall -Wextra -Wconversion -DLUA_USE_POSIX
CORE = lapi.o lcode.o lctype.o ldebug.o ldo.o ldump.o lfunc.o lgc.o llex.o lmem.o lobject.o lopcodes.o lparser.o \
	lstate.o lstring.o ltable.o ltm.o lundump.o lvm.o
LIBS = lauxlib.o lbaselib.o lcorolib.o ldblib.o liolib.o lmathlib.o loadlib.o loslib.o lstrlib.o ltablib.o linit.o

lua: lua.o $(CORE) $(LIBS)
	$(CC) -o $@ $^

clean:
	rm -f *.o lua
END
cat >smoke.lua <<'END'
local failed = 0
local function check(name, got, wanted)
  print(string.format("check %-16s %s", name, got == wanted and "ok" or "got " .. tostring(got)))
  if got ~= wanted then failed = failed + 1 end
end
for n = 1, 120 do check("sum " .. n, n + n, 2 * n) end
check("upper", ("abc"):upper(), "ABC")
for n = 1, 120 do check("rep " .. n, #("x"):rep(n), n) end
check("min", math.min(4, 2, 9), 2)
check("utf8", utf8.len("añb"), 3)
os.exit(failed == 0)
END
sed -i 's/p\[i\] = toupper(/p[i] = tolower(/' lstrlib.c
sed -i 's/lua_compare(L, i, imin, LUA_OPLT)/lua_compare(L, imin, i, LUA_OPLT)/' lmathlib.c
sed -i 's/#include "lstring.h"//' ltm.c
printf '*.o\nlua\n' >.gitignore
