-- Models that are any acyclic graph of modules: calling a module on nodes makes a node, and
-- `nn.gModule` runs the result.

local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")

local getlocal, huge = debug.getlocal, math.huge
local ipairs, require, select, type = ipairs, require, select, type

---@class nngraph
---@field [string] any
local nngraph = {}
_G.nngraph = nngraph
package.loaded.nngraph = nngraph

local wiring = require("nngraph.wiring")
require("nngraph.Node")
require("nngraph.gModule")
require("nngraph.tables")
require("nngraph.ModuleFromCriterion")

---@param module nn.Module
---@param ... nngraph.Node|nngraph.Node[]
---@return nngraph.Node
local function connect(module, ...)
  local count, inputs = select("#", ...), ...
  if count > 1 then
    errors.raise(
      "%s: expected one argument, got %d; put several nodes in a table",
      torch.type(module),
      count
    )
  elseif count == 0 then
    inputs = {}
  elseif torch.type(inputs) ~= "table" then
    wiring.checkNode(inputs, "the input")
    inputs = { inputs }
  elseif wiring.checkNodes(inputs, "inputs") == 0 then
    errors.raise(
      "cannot pass an empty table of inputs. To indicate no incoming connections,"
        .. " leave the second set of parens blank."
    )
  end
  local node = nngraph.Node({ module = module })
  node:add(inputs, true)
  return node
end

---Loading a file can load this package, so calling a layer on tensors must go on working.
---@param class table
---@param asModule fun(object: any): nn.Module
local function addOperators(class, asModule)
  local run = class.__call__
  function class.__call__(object, ...)
    local first = ...
    if torch.isTensor(first) or torch.type(first) == "table" and torch.isTensor(first[1]) then
      return run(object, ...)
    end
    return connect(asModule(object), ...)
  end
  function class.__unm__(object)
    return connect(asModule(object))
  end
  function class.__sub__(inputs, object)
    if not (type(object) == "table" and object.updateOutput) then
      errors.raise("expected a module to the right of '-', got %s", errors.describe(object))
    end
    return object(inputs)
  end
end

addOperators(nn.Module, function(module)
  return module
end)
addOperators(nn.Criterion, nn.ModuleFromCriterion)

---One node whose output is nested as the given nodes are.
---@param nodes any a node, or a list of such values
---@param ... any more of that list
---@return nngraph.Node
function nngraph.nest(nodes, ...)
  if select("#", ...) > 0 then
    nodes = { nodes, ... }
  elseif torch.type(nodes) ~= "table" then
    wiring.checkNode(nodes, "nngraph.nest: an element")
    return nodes
  end
  local parts = {}
  for i = 1, wiring.length(nodes) do
    parts[i] = nngraph.nest(nodes[i])
  end
  return connect(#parts == 1 and nngraph.JustTable() or nn.Identity(), parts)
end

---Names each unnamed node after the caller's local variable that holds it.
function nngraph.annotateNodes()
  for index = 1, huge do
    local name, value = getlocal(2, index)
    if not name then
      break
    elseif torch.isTypeOf(value, "nngraph.Node") and not name:find("^%(") then
      value.data.annotations.name = value.data.annotations.name or name
    end
  end
end

---`nngraph.setDebug(on)` While it is on, a graph that raises an error writes a picture of itself,
---named after `model.name`, with the failing node in red.

---`nngraph.display(model): string` Writes a picture of an `nn.gModule` to a temporary file, and
---returns its name.

for _, name in ipairs({ "setDebug", "display" }) do
  nngraph[name] = function(...)
    return require("nngraph.inspect")[name](...)
  end
end

---Pictures of a graph with only a name or a class on each node.
---@class nngraph.simple_print
---@field [string] function
nngraph.simple_print = {}

---`nngraph.simple_print.todot(graph [, title]): string`, `dot(graph [, title, name]): string`
---The Graphviz source of a graph such as `model.fg`; or the file `name.dot`, and `name.svg` if
---Graphviz is installed.

for _, name in ipairs({ "todot", "dot" }) do
  nngraph.simple_print[name] = function(...)
    return require("nngraph.inspect")[name](...)
  end
end

return nngraph
