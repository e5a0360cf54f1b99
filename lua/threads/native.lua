-- The C half of the threads package.

require("torch")

return require("gt.native")("threads", "a C library with POSIX threads")
