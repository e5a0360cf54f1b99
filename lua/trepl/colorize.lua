-- Functions that colour text, such as `colorize.red("failed")`. Unless standard output is a
-- terminal they leave it plain, so logs hold no escape sequences.

local colors = require("sys.colors")
local core = require("gtrun.core")

local tostring = tostring

---@type table<string, fun(text: any): string>
local colorize = {}

for name, code in pairs(colors) do
  colorize[name] = function(text)
    return core.isatty(1) and code .. tostring(text) .. colors.none or tostring(text)
  end
end

return colorize
