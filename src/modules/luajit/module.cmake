gt_add_module(luajit)
# Its time goes to short calls into Lua.
target_compile_options(module_luajit PRIVATE -fno-plt)
