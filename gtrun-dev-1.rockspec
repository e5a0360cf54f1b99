-- From a checkout: luarocks --lua-version 5.4 make. See docs/install.md.
rockspec_format = "3.0"
package = "gtrun"
version = "dev-1"
source = { url = "git+file://." }
description = {
  summary = "Trains neural networks from Lua, on NVIDIA GPUs or the CPU",
}
supported_platforms = { "linux" }
dependencies = { "lua == 5.4", "lpeg", "lua-cjson", "luafilesystem", "penlight" }
build = {
  type = "cmake",
  variables = {
    CMAKE_INSTALL_PREFIX = "$(PREFIX)/runtime",
    GT_ROCK = "$(PREFIX)",
    GT_SPECS = "OFF",
    LUA_INCLUDE_DIR = "$(LUA_INCDIR)",
  },
}
deploy = { wrap_bin_scripts = false }
