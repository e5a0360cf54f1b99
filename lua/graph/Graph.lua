-- A directed graph, kept as a list of edges.

local errors = require("gtrun.base.errors")
local graph, torch = require("graph"), require("torch")

local ipairs, require = ipairs, require

---@class graph.Edge
---@field from graph.Node
---@field to graph.Node
local Edge = torch.class("graph.Edge", nil, graph)

---@param from graph.Node
---@param to graph.Node
function Edge:__init(from, to)
  if not (torch.isTypeOf(from, "graph.Node") and torch.isTypeOf(to, "graph.Node")) then
    errors.raise(
      "graph.Edge: expected two nodes, got %s and %s",
      errors.describe(from),
      errors.describe(to)
    )
  end
  self.from, self.to = from, to
end

---@class graph.Graph
---@field nodes table a list of nodes, and the place of each in that list
---@field edges table the same for edges
local Graph = torch.class("graph.Graph", nil, graph)

function Graph:__init()
  self.nodes, self.edges = {}, {}
end

---@param list table
---@param item table
---@return integer place
local function enlist(list, item)
  if not list[item] then
    list[#list + 1] = item
    list[item] = #list
  end
  return list[item]
end

---@param edge graph.Edge|graph.Edge[]
function Graph:add(edge)
  if torch.type(edge) == "table" then
    for _, each in ipairs(edge) do
      self:add(each)
    end
  elseif not torch.isTypeOf(edge, "graph.Edge") then
    errors.raise("graph.Graph.add: expected an edge, got %s", errors.describe(edge))
  else
    enlist(self.edges, edge)
    edge.from.id = enlist(self.nodes, edge.from)
    edge.to.id = enlist(self.nodes, edge.to)
    graph.Node.add(edge.from, edge.to)
  end
end

---@param self graph.Graph
---@param from "from"|"to"
---@param to "from"|"to"
---@return graph.Graph
---@return table<graph.Node, graph.Node> twins
local function rebuild(self, from, to)
  local result, twins = graph.Graph(), {}
  for _, node in ipairs(self.nodes) do
    twins[node] = node.new(node.data)
  end
  for _, edge in ipairs(self.edges) do
    result:add(graph.Edge(twins[edge[from]], twins[edge[to]]))
  end
  return result, twins
end

---@return graph.Graph copy new nodes, with the same data
function Graph:clone()
  return (rebuild(self, "from", "to"))
end

---@return graph.Graph reversed new nodes, with the same data
---@return table<graph.Node, graph.Node> twins old node -> new node
function Graph:reverse()
  return rebuild(self, "to", "from")
end

---@param self graph.Graph
---@param side "from"|"to"
---@return graph.Node[] nodes those that are on that side of no edge
local function neverOn(self, side)
  local seen, found = {}, {}
  for _, edge in ipairs(self.edges) do
    seen[edge[side]] = true
  end
  for _, node in ipairs(self.nodes) do
    found[#found + 1] = not seen[node] and node or nil
  end
  return found
end

---@return graph.Node[] nodes those that no edge leads to
function Graph:roots()
  return neverOn(self, "to")
end

---@return graph.Node[] nodes those that no edge leaves
function Graph:leaves()
  return neverOn(self, "from")
end

---Depth first from the leaves, against the edges. That is Torch7's order, on which the order of a
---model's parameters and of its random draws depends.
---@param self graph.Graph
---@return graph.Node[]? sorted nil if there is a cycle
local function sort(self)
  local parents, state, sorted = {}, {}, {}
  for _, node in ipairs(self.nodes) do
    parents[node] = {}
  end
  for _, edge in ipairs(self.edges) do
    local list = parents[edge.to]
    list[#list + 1] = edge.from
  end
  local function place(node)
    if not state[node] then
      state[node] = "open"
      for _, parent in ipairs(parents[node]) do
        if not place(parent) then
          return false
        end
      end
      state[node], sorted[#sorted + 1] = "placed", node
    end
    return state[node] == "placed"
  end
  for _, leaf in ipairs(self:leaves()) do
    place(leaf)
  end
  return #sorted == #self.nodes and sorted or nil
end

---@return boolean
function Graph:hasCycle()
  return not sort(self)
end

---@return graph.Node[] nodes in an order in which every edge points forwards
function Graph:topsort()
  local sorted = sort(self)
  if not sorted then
    errors.raise("graph.Graph.topsort: the graph has a cycle")
  end
  return sorted or {}
end

---@param title? string
---@return string source in Graphviz's language
function Graph:todot(title)
  return require("graph.dot").source(self, title)
end

return Graph
