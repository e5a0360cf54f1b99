-- A place in a graph, made by calling a module: `nn.Tanh()(node)`. Its children are the nodes that
-- feed it.

local errors = require("gtrun.base.errors")
local stock = require("gtrun.base.stock")
local nngraph, torch = require("nngraph"), require("torch")
require("graph")

local ipairs, pairs, tostring, type = ipairs, pairs, tostring, type
local concat, unpack = table.concat, table.unpack
local toInteger, tonumber = math.tointeger, tonumber

---What the forward and the backward graph share of a node.
---@class nngraph.Data
---@field module? nn.Module without one, a node passes its input on
---@field mapindex table a list of the data of the nodes that feed it, and the place of each
---@field reverseMap table<nngraph.Node, boolean> the nodes that it feeds
---@field annotations table<string, any>
---@field nSplitOutputs? integer its input must be a list of this length
---@field selectindex? integer it passes on this element of its input
---@field forwardNodeId? integer
---@field input? any[] one value for each node that feeds it
---@field gradOutput? any[] one value from each node that it feeds
---@field gradOutputBuffer? any their sum, if there are several

---@class nngraph.Node : graph.Node
---@field data nngraph.Data
local Node, parent = torch.class("nngraph.Node", "graph.Node", nngraph)

---@return string place "[file]:line" of the script's innermost call
local function scriptPlace()
  local frame = stock.scriptFrame()
  return frame and ("[%s]:%d"):format(frame.short_src, frame.currentline) or "[?]:0"
end

---@param data nngraph.Data
function Node:__init(data)
  parent.__init(self, data)
  data.mapindex, data.reverseMap = data.mapindex or {}, data.reverseMap or {}
  data.annotations = data.annotations or {}
  data.annotations._debugLabel = data.annotations._debugLabel or scriptPlace() .. "_"
end

---Adds children.
---@param child nngraph.Node|nngraph.Node[]
---@param feeds? boolean the child's output becomes this node's next input
---@nodoc
function Node:add(child, feeds)
  parent.add(self, child)
  if feeds then
    local inputs = self.data.mapindex
    for _, each in ipairs(torch.type(child) == "table" and child or { child }) do
      inputs[#inputs + 1] = each.data
      inputs[each.data] = inputs[each.data] or #inputs
      each.data.reverseMap[self] = true
    end
  end
end

---Gives the node a name, or other notes, for errors and pictures. Returns the node.
---@param annotations table<string, any> `name`, `description`, `graphAttributes`, or your own
---@return self
function Node:annotate(annotations)
  if type(annotations) ~= "table" then
    errors.raise(
      "annotate: expected a table such as {name = 'gate'}, got %s",
      errors.describe(annotations)
    )
  end
  for key, value in pairs(annotations) do
    self.data.annotations[key] = value
  end
  return self
end

---Turns a node that gives a list into a node for each element.
---@param count integer the length of the list that this node gives
---@return nngraph.Node ... one for each element
function Node:split(count)
  local length = toInteger(tonumber(count) or 0)
  if not length or length < 1 then
    errors.raise("split: expected a positive whole number of outputs, got %s", tostring(count))
  elseif length == 1 then
    return nngraph.JustElement()(self)
  end
  local label = self.data.annotations._debugLabel
  local whole = nngraph.Node({
    nSplitOutputs = length,
    annotations = { _debugLabel = ("%s split at %s-mnode"):format(label, scriptPlace()) },
  })
  whole:add(self, true)
  local parts = {}
  for i = 1, length do
    parts[i] = nngraph.Node({ selectindex = i, annotations = { _debugLabel = label .. "-" .. i } })
    parts[i]:add(whole, true)
  end
  return unpack(parts)
end

---Its title in a picture.
---@return string
function Node:graphNodeName()
  local name = self.data.annotations.name
  return name and ("%s (%d)"):format(name, self.id) or "Node" .. self.id
end

---Its Graphviz attributes in a picture.
---@return table<string, any> attributes for Graphviz
function Node:graphNodeAttributes()
  local annotations = self.data.annotations
  local attributes = { tooltip = annotations._debugLabel }
  for key, value in pairs(annotations.graphAttributes or {}) do
    attributes[key] = value
  end
  return attributes
end

---@param value any
---@return string
local function shapes(value)
  if torch.isTensor(value) then
    return "Tensor[" .. concat(value:size():totable(), "x") .. "]"
  elseif torch.type(value) ~= "table" then
    return tostring(value)
  end
  local parts = {}
  for i, part in ipairs(value) do
    parts[i] = shapes(part)
  end
  return "{" .. concat(parts, ",") .. "}"
end

---Its text in a picture: its name, description and module, and the shapes that it last saw.
---@return string label
function Node:label()
  local data = self.data
  local lines = { self:graphNodeName() }
  lines[2] = data.annotations.description and tostring(data.annotations.description)
  for _, field in ipairs({ "module", "nSplitOutputs", "selectindex", "input", "gradOutput" }) do
    lines[#lines + 1] = data[field] and field .. " = " .. shapes(data[field])
  end
  return concat(lines, "\n")
end

return Node
