-- `compress` and `decompress`, between strings, in Snappy's block format.

return require("gtrun.base.native")("snappy", "libsnappy-dev")
