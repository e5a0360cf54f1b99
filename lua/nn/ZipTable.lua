-- Transposes a table of tables: `{{a, b}, {c, d}}` becomes `{{a, c}, {b, d}}`.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")

local ipairs = ipairs

---@class nn.ZipTable : nn.Module
local ZipTable, parent = torch.class("nn.ZipTable", "nn.Module", nn)

function ZipTable:__init()
  parent.__init(self)
  self.output, self.gradInput = {}, {}
end

---@param what string
---@param lists any
---@return table
local function zip(what, lists)
  check.list(what, lists)
  local result = {}
  for i, list in ipairs(lists) do
    check.list("each entry of " .. what, list)
    if #list ~= #lists[1] then
      errors.raise("expected tables of one length, got %d and %d", #lists[1], #list)
    end
    for j, entry in ipairs(list) do
      result[j] = result[j] or {}
      result[j][i] = entry
    end
  end
  return result
end

---@param input any
---@return any output
function ZipTable:updateOutput(input)
  self.output = zip("input", input)
  return self.output
end

---@param _input any
---@param gradOutput any
---@return any gradInput
function ZipTable:updateGradInput(_input, gradOutput)
  if not self.gradInput then
    return nil
  end
  self.gradInput = zip("gradOutput", gradOutput)
  return self.gradInput
end

return ZipTable
