-- Pictures of models: on request, in brief, or when one fails.

local dot = require("graph.dot")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")
local schedule = require("nngraph.schedule")

local ipairs, pcall, setmetatable, tostring = ipairs, pcall, setmetatable, tostring
local stderr = io.stderr

local inspect = {}

---@param model nn.gModule
---@return string file
function inspect.display(model)
  if not torch.isTypeOf(model, "nn.gModule") then
    errors.raise("nngraph.display: expected an nn.gModule, got %s", errors.describe(model))
  end
  return dot.write(dot.source(model.fg, model.name))
end

---@param node graph.Node
---@return table<string, any>
local function brief(node)
  local attributes, data = dot.attributesOf(node), node.data
  attributes.label = data.annotations.name or data.module and torch.type(data.module) or ""
  attributes.shape = attributes.shape or attributes.label == "" and "point" or "box"
  return attributes
end

---@param subject graph.Graph
---@param title? string
---@return string source with only a name or a class on each node
function inspect.todot(subject, title)
  return dot.source(subject, title, brief)
end

---@param subject graph.Graph
---@param title? string
---@param name? string
---@return string file
function inspect.dot(subject, title, name)
  return dot.write(inspect.todot(subject, title), name)
end

---@param model nn.gModule
local function drawFailure(model)
  local failed = schedule.stoppedAt(model)
  local name = model.name
    or ("nngraph_%din_%dout"):format(model.nInputs, #model.outnode.data.mapindex)
  local source = dot.source(model.fg, name, function(node)
    local attributes = dot.attributesOf(node)
    if node.data == failed then
      attributes.style, attributes.fillcolor = "filled", "red"
    end
    return attributes
  end)
  return dot.write(source, name)
end

-- Draws as the error passes, which leaves its traceback whole.
local Watch = {
  __close = function(watch, problem)
    if problem ~= nil then
      local drawn, result = pcall(drawFailure, watch.model)
      stderr:write(drawn and "gtrun: the node that failed is red in " or "", tostring(result), "\n")
    end
  end,
}

---@type table<string, function> the methods as they were, while they are watched
local plain = {}

---@param on boolean whether a graph that raises an error draws itself
function inspect.setDebug(on)
  for _, name in ipairs({ "updateOutput", "updateGradInput", "accGradParameters" }) do
    local method = plain[name] or nn.gModule[name]
    plain[name] = on and method or nil
    nn.gModule[name] = not on and method
      or function(model, ...)
        local _ <close> = setmetatable({ model = model }, Watch)
        return method(model, ...)
      end
  end
end

return inspect
