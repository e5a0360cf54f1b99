gt_add_module(unicode)
