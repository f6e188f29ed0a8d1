CFLAGS = -std=c11 -O2 -Wall -Wextra

libstarter.so: starter.c
	$(CC) $(CFLAGS) $(CPPFLAGS) -shared -fPIC -fvisibility=hidden -o $@ starter.c -lm

check: libstarter.so
	consort plugin check libstarter.so --case check.rhai

.PHONY: check
