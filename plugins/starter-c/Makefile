GALE_INCLUDE ?= ../../plugin-api/include
CFLAGS ?= -O2 -g -Wall -Wextra

libstarter.so: plugin.c $(wildcard $(GALE_INCLUDE)/*.h)
	$(CC) -std=c11 -shared -fPIC -fvisibility=hidden -I$(GALE_INCLUDE) $(CPPFLAGS) $(CFLAGS) \
		$(LDFLAGS) -o $@ plugin.c $(LDLIBS)

clean:
	$(RM) libstarter.so

.PHONY: clean
