-- cjson with failures returned as nil and a message.

return require("cjson.wrap")("luaopen_cjson_safe")
