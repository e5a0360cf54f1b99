-- Passes its input and gradOutput on, and prints their sizes.

local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")

local ipairs = ipairs
local concat = table.concat

---@class nn.PrintSize : nn.Module
---@field prefix string
local PrintSize, parent = torch.class("nn.PrintSize", "nn.Module", nn)

---@param prefix? string starts each line; "PrintSize" by default
function PrintSize:__init(prefix)
  parent.__init(self)
  self.prefix = prefix or "PrintSize"
end

---@param value any
---@return string
local function describe(value)
  if torch.type(value) ~= "table" then
    return errors.describe(value)
  end
  local parts = {}
  for i, part in ipairs(value) do
    parts[i] = describe(part)
  end
  return "{" .. concat(parts, ", ") .. "}"
end

---@param input any
---@return any output
function PrintSize:updateOutput(input)
  print(self.prefix .. ":input " .. describe(input))
  self.output = input
  return input
end

---@param _input any
---@param gradOutput any
---@return any gradInput
function PrintSize:updateGradInput(_input, gradOutput)
  print(self.prefix .. ":gradOutput " .. describe(gradOutput))
  self.gradInput = gradOutput
  return gradOutput
end

return PrintSize
