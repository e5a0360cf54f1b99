-- The cjson package.

return require("cjson.wrap")("luaopen_cjson")
