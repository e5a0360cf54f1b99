package = "sample"
version = "scm-1"
source = { url = "git://example.invalid/sample" }
dependencies = { "lua == 5.1", "torch >= 7.0", "nn >= 1.0" }
build = {
  type = "command",
  build_command = [[
    cmake -E make_directory build && cd build &&
    cmake .. -DCMAKE_PREFIX_PATH="$(LUA_BINDIR)/.." -DCMAKE_INSTALL_PREFIX="$(PREFIX)" && $(MAKE)
  ]],
  install_command = "cd build && $(MAKE) install",
}
