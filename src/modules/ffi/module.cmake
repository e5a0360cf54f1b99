gt_add_module(ffi)
