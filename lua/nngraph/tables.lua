-- Into and out of a list of one element, which a graph cannot otherwise tell from the element.

local errors = require("gtrun.base.errors")
local nngraph, torch = require("nngraph"), require("torch")

local type = type

---@param list any
---@param what string
---@return any
local function only(list, what)
  if type(list) ~= "table" or #list ~= 1 then
    local got = type(list) == "table" and "a list of " .. #list or errors.describe(list)
    errors.raise("expected a list of one element as %s, got %s", what, got)
  end
  return list[1]
end

---@param list any to reuse
---@param element any
---@return any[]
local function wrap(list, element)
  list = type(list) == "table" and list or {}
  list[1] = element
  return list
end

---Takes the element out of a list of one: `{x}` becomes `x`.
---@class nngraph.JustElement : nn.Module
local JustElement = torch.class("nngraph.JustElement", "nn.Module", nngraph)

---@param input any[]
---@return any output
function JustElement:updateOutput(input)
  self.output = only(input, "input")
  return self.output
end

---@param gradOutput any
---@return any[] gradInput
function JustElement:updateGradInput(_, gradOutput)
  self.gradInput = wrap(self.gradInput, gradOutput)
  return self.gradInput
end

---Wraps its input in a list of one: `x` becomes `{x}`.
---@class nngraph.JustTable : nn.Module
local JustTable = torch.class("nngraph.JustTable", "nn.Module", nngraph)

---@param input any
---@return any[] output
function JustTable:updateOutput(input)
  self.output = wrap(self.output, input)
  return self.output
end

---@param gradOutput any[]
---@return any gradInput
function JustTable:updateGradInput(_, gradOutput)
  self.gradInput = only(gradOutput, "gradOutput")
  return self.gradInput
end
