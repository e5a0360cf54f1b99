-- `compress` and `decompress`, between strings, in Snappy's block format.

return require("gt.native")("snappy", "libsnappy-dev")
