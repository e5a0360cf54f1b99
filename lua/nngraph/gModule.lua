-- A module made of a graph of others.

local copy = require("nn.internal.copy")
local nn, nngraph, torch = require("nn"), require("nngraph"), require("torch")
local liveness = require("nn.internal.liveness")
local repeats = require("nn.internal.repeats")
local stock = require("gtrun.base.stock")
local schedule = require("nngraph.schedule")
local wiring = require("nngraph.wiring")

local ipairs = ipairs

---A module made of a graph of others. It needs `require("nngraph")`.
---
---The constructor refuses an input that no output depends on, a source that is not listed, and a
---node that leads to no output. `backward` uses the inputs of the last `forward`. An error while
---running names the node, and the line that declared it.
---
---```lua
---require("nngraph")
---local x, y = nn.Identity()(), nn.Identity()()
---local sum = nn.CAddTable()({ nn.Linear(8, 4)(x), y })
---local model = nn.gModule({ x, y }, { nn.Tanh()(sum) })
---assert(model:forward({ torch.randn(8), torch.zeros(4) }):size(1) == 4)
---```
---@class nn.gModule : nn.Container
---@field nInputs integer
---@field innode nngraph.Node feeds the inputs
---@field outnode nngraph.Node collects the outputs
---@field fg graph.Graph its edges point the way that activations go
---@field bg graph.Graph its edges point the way that gradients go
---@field forwardnodes nngraph.Node[] in the order of forward
---@field backwardnodes nngraph.Node[]
local gModule, parent = torch.class("nn.gModule", "nn.Container", nn)

local STATE = { "input", "gradOutput", "gradOutputBuffer" }

---@param model nn.gModule
local function listModules(model)
  local modules = {}
  for _, node in ipairs(model.forwardnodes) do
    modules[#modules + 1] = node.data.module
  end
  model.modules = modules
end

---@param model nn.gModule
---@param inputs nngraph.Node[]
---@param outputs nngraph.Node[]
local function wire(model, inputs, outputs)
  model.nInputs, model.innode, model.outnode = #inputs, nngraph.Node({}), nngraph.Node({})
  model.outnode:add(outputs, true)
  for i, feed in ipairs(#inputs == 1 and { model.innode } or { model.innode:split(#inputs) }) do
    inputs[i]:add(feed, true)
  end
  model.bg = model.outnode:graph()
  model.fg = model.bg:reverse()
  model.forwardnodes, model.backwardnodes = model.fg:topsort(), model.bg:topsort()
  for _, node in ipairs(model.forwardnodes) do
    node.data.forwardNodeId = node.id
  end
  listModules(model)
end

---Not `self`: errors here are not those of a running layer.
---@param model nn.gModule
---@param inputs nngraph.Node[] with several, forward takes a list
---@param outputs nngraph.Node[] with several, forward returns a list
function gModule.__init(model, inputs, outputs)
  wiring.checkGraph(inputs, outputs)
  parent.__init(model)
  wire(model, inputs, outputs)
end

---@param input any
---@return any output
function gModule:updateOutput(input)
  repeats.beforeForward(self)
  local _ <close> = self.sharesOutputs and liveness.enterForward(self, input) or nil
  local output =
    schedule.forward(self, input, self.sharesOutputs and liveness.forward or "updateOutput")
  self.output = output
  return output
end

---Forward, with something else in the place of each module's updateOutput.
---@param method string|fun(module: nn.Module, input: any): any
---@param input any
---@return any output
function gModule:runForwardFunction(method, input)
  repeats.beforeForward(self)
  self.output = schedule.forward(self, input, method)
  return self.output
end

---Each module gets the input that it had in the last forward.
---@param gradOutput any
---@return any gradInput
function gModule:updateGradInput(_, gradOutput)
  local gradInput = schedule.backward(self, gradOutput)
  self.gradInput = gradInput
  return gradInput
end

---Both passes in one walk of the graph, so that each gradient can go after its use.
---@param input any
---@param gradOutput any
---@param scale? number
---@return any gradInput
function gModule:backward(input, gradOutput, scale)
  if not stock.runs(self, "updateGradInput", "accGradParameters") then
    return parent.backward(self, input, gradOutput, scale)
  end
  local _ <close> = liveness.enter(self, gradOutput)
  self.gradInput = schedule.backward(self, gradOutput, scale or 1)
  return self.gradInput
end

gModule.callsChildrenOnce = gModule.backward

---Each module gets the gradient that it had in the last updateGradInput.
---@param scale? number
function gModule:accGradParameters(_, _, scale)
  schedule.accumulate(self, "accGradParameters", scale or 1)
end

---@param rate number
function gModule:accUpdateGradParameters(_, _, rate)
  schedule.accumulate(self, "accUpdateGradParameters", rate)
end

---Calls `action` on each module and its counterpart in a graph of the same shape.
---@param other nn.gModule
---@param action fun(module: nn.Module, counterpart: nn.Module)
function gModule:map(other, action)
  for i, node in ipairs(self.forwardnodes) do
    if node.data.module then
      action(node.data.module, other.forwardnodes[i].data.module)
    end
  end
end

---@param substitute fun(module: nn.Module): nn.Module
---@return nn.Module
function gModule:replace(substitute)
  local result, position = substitute(self), 0
  for _, node in ipairs(self.forwardnodes) do
    if node.data.module then
      local replacement = node.data.module:replace(substitute)
      self:checkChange(replacement)
      position = position + 1
      node.data.module, self.modules[position] = replacement, replacement
    end
  end
  return result
end

---Hands a node the module that has been put in its place in `modules`.
---@param position integer
---@nodoc
function gModule:childReplaced(position)
  local count = 0
  for _, node in ipairs(self.forwardnodes) do
    count = count + (node.data.module and 1 or 0)
    if count == position then
      node.data.module = self.modules[position]
      return
    end
  end
end

---@param name? string
---@param cache? table
---@return any
function gModule:type(name, cache)
  if not name then
    return self._type
  end
  cache = cache or {}
  parent.type(self, name, cache)
  schedule.forget(self)
  for _, node in ipairs(self.forwardnodes) do
    for _, field in ipairs(STATE) do
      node.data[field] = node.data[field] and copy.convert(node.data[field], name, cache)
    end
  end
  return self
end

---@return self
function gModule:clearState()
  parent.clearState(self)
  schedule.forget(self)
  for _, node in ipairs(self.forwardnodes) do
    for _, field in ipairs(STATE) do
      node.data[field] = nil
    end
  end
  return self
end

---For errors: a module's position in a graph says little.
---@param module nn.Module
---@return string?
---@nodoc
function gModule:originOf(module)
  for _, node in ipairs(self.forwardnodes) do
    if node.data.module == module then
      local notes = node.data.annotations
      local place = (notes._debugLabel or "[?]:0"):gsub("^%[(.*)%](:%d+)_.*$", "%1%2")
      return ("the node %sdeclared at %s"):format(
        notes.name and ("'%s' "):format(notes.name) or "",
        place
      )
    end
  end
end

---Also keeps `print` from listing every node and edge.
---@return string
function gModule:__tostring__()
  return self.name or torch.type(self)
end

---Fills in what the releases of 2015 did not save.
---@param model nn.gModule
---@param file table
---@nodoc
function gModule.read(model, file)
  parent.read(model, file)
  for _, node in ipairs(model.forwardnodes) do
    node.data.annotations = node.data.annotations or {}
  end
  if not model.modules then
    listModules(model)
  end
  local second = model.forwardnodes[2].data
  model.nInputs = model.nInputs or model.innode.data.nSplitOutputs or second.nSplitOutputs or 1
end

return gModule
