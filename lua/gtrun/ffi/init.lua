-- Which FFI this Lua state has. It is chosen once, since the two take different pointers.

local isReal = package.loaded.cffi ~= nil or package.searchpath("cffi", package.cpath) ~= nil

---@class gtrun.ffi
---@field isReal boolean whether cffi-lua is installed
---@field tensorOf table<userdata, torch.Tensor> behind each pointer that `cdata` has given
return { isReal = isReal, tensorOf = setmetatable({}, { __mode = "k" }) }
