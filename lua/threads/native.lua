-- The C half of the threads package.

require("torch")

return require("gtrun.base.native")("threads", "a C library with POSIX threads")
