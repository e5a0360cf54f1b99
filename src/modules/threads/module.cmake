gt_add_module(threads Threads::Threads)
# A thread that could not be stopped runs this code after its parent's Lua state has closed.
target_link_options(module_threads PRIVATE -Wl,-z,nodelete)
