-- sys.fpath, which scripts also require by this name.

return require("sys").fpath
