-- A vertex, which holds any value and knows the vertices that it points to.

local errors = require("gtrun.base.errors")
local graph, torch = require("graph"), require("torch")

local ipairs, tostring = ipairs, tostring

---@class graph.Node
---@field data any
---@field id integer its place in the graph that it was last added to
---@field children table a list of nodes, and the place of each in that list
---@field [string] any
local Node = torch.class("graph.Node", nil, graph)

---@param data any
function Node:__init(data)
  self.data, self.id, self.children = data, 0, {}
  self.visited, self.marked = false, false -- Torch7 expects these in a file
end

---@param child graph.Node|graph.Node[]
function Node:add(child)
  local children = self.children
  if torch.type(child) == "table" then
    for _, each in ipairs(child) do
      self:add(each)
    end
  elseif not torch.isTypeOf(child, "graph.Node") then
    errors.raise("graph.Node.add: expected a node, got %s", errors.describe(child))
  elseif not children[child] then
    children[#children + 1] = child
    children[child] = #children
  end
end

---Goes depth first through all that can be reached from here, once each.
---@param before? fun(node: graph.Node)
---@param after? fun(node: graph.Node)
function Node:visit(before, after)
  local seen = {}
  local function descend(node)
    seen[node] = true
    if before then
      before(node)
    end
    for _, child in ipairs(node.children) do
      if not seen[child] then
        descend(child)
      end
    end
    if after then
      after(node)
    end
  end
  descend(self)
end

---@param action fun(node: graph.Node) called on a node after its children
function Node:dfs(action)
  self:visit(nil, action)
end

---@param action fun(node: graph.Node) called on nearer nodes first
function Node:bfs(action)
  local queue, seen = { self }, { [self] = true }
  for _, node in ipairs(queue) do
    action(node)
    for _, child in ipairs(node.children) do
      if not seen[child] then
        queue[#queue + 1], seen[child] = child, true
      end
    end
  end
end

---@return graph.Graph graph of all that can be reached from here
function Node:graph()
  local result = graph.Graph()
  self:bfs(function(node)
    for _, child in ipairs(node.children) do
      result:add(graph.Edge(node, child))
    end
  end)
  return result
end

---@return string
function Node:label()
  return tostring(self.data)
end

return Node
