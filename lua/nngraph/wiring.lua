-- Checks on how nodes are put together. Their messages keep the wording that Torch7's tests match.

local errors = require("gtrun.base.errors")
local isInstance = require("gtrun.base.isInstance")
local torch = require("torch")

local ipairs, next, mathType = ipairs, next, math.type

local wiring = {}

---@param value any
---@param what string
function wiring.checkNode(value, what)
  if value == nil then
    errors.raise("%s is nil (typo / bad index?)", what)
  elseif isInstance(value, "nn.Module") then
    errors.raise(
      "%s is an nn.Module, specifically a %s, but the only valid thing to pass is an instance of"
        .. " nngraph.Node; call the module to make one",
      what,
      torch.type(value)
    )
  elseif not torch.isTypeOf(value, "nngraph.Node") then
    errors.raise("%s is %s, not an nngraph.Node", what, errors.describe(value))
  end
end

---@param list table
---@return integer length which counts holes, unlike `#`
function wiring.length(list)
  local last = 0
  for key in next, list do
    last = mathType(key) == "integer" and key > last and key or last
  end
  return last
end

---@param list table
---@param what string
---@return integer count
function wiring.checkNodes(list, what)
  local count = wiring.length(list)
  for i = 1, count do
    wiring.checkNode(list[i], ("%s[%d]"):format(what, i))
  end
  return count
end

---@param node nngraph.Node
---@return string
local function origin(node)
  return node.data.annotations._debugLabel
end

---@param node nngraph.Node
---@param needed table<nngraph.Node, boolean>
local function checkAllUsed(node, needed)
  local idle, example = 0, nil
  for reader in next, node.data.reverseMap do
    if not needed[reader] then
      idle = idle + 1
      example = example and origin(example) < origin(reader) and example or reader
    end
  end
  if example and node.data.nSplitOutputs then
    errors.raise(
      "nn.gModule: %d of split(%d) outputs from the node declared at %s are unused",
      idle,
      node.data.nSplitOutputs,
      origin(node)
    )
  elseif example then
    errors.raise(
      "nn.gModule: node declared on %s does not connect to gmodule output",
      origin(example)
    )
  end
end

---Changes nothing, so that a refused graph can be put right.
---@param inputs nngraph.Node[]
---@param outputs nngraph.Node[]
function wiring.checkGraph(inputs, outputs)
  for what, list in next, { inputs = inputs or false, outputs = outputs or false } do
    if torch.type(list) ~= "table" then
      errors.raise(
        "nn.gModule: expected a list of nodes as %s, got %s",
        what,
        errors.describe(list or nil)
      )
    elseif wiring.checkNodes(list, "nn.gModule: " .. what) == 0 then
      errors.raise("nn.gModule: the list of %s is empty", what)
    end
  end
  local nodes, needed, declared = {}, {}, {}
  local function need(list)
    for _, node in ipairs(list) do
      if not needed[node] then
        nodes[#nodes + 1], needed[node] = node, true
      end
    end
  end
  need(outputs)
  for _, node in ipairs(nodes) do
    need(node.children)
  end
  for i, node in ipairs(inputs) do
    if declared[node] then
      errors.raise("nn.gModule: inputs[%d] and inputs[%d] are the same node", declared[node], i)
    elseif node.children[1] then
      errors.raise(
        "nn.gModule: inputs[%d], declared on %s, is already fed by another node or graph",
        i,
        origin(node)
      )
    elseif not needed[node] then
      errors.raise("nn.gModule: no output depends on inputs[%d], declared on %s", i, origin(node))
    end
    declared[node] = i
  end
  for _, node in ipairs(nodes) do
    if not (node.children[1] or declared[node]) then
      errors.raise(
        "nn.gModule: the node declared on %s is fed by nothing, and is not among the inputs",
        origin(node)
      )
    end
    checkAllUsed(node, needed)
  end
end

return wiring
