-- A chain of modules, each feeding the next.

local liveness = require("nn.internal.liveness")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")
local repeats = require("nn.internal.repeats")

local concat, insert, remove = table.concat, table.insert, table.remove
local ipairs, tostring = ipairs, tostring

---```lua
---local model = nn.Sequential():add(nn.Linear(4, 16)):add(nn.ReLU()):add(nn.Linear(16, 2))
---assert(model:forward(torch.randn(8, 4)):size(2) == 2 and #model == 3)
---```
---@class nn.Sequential : nn.Container
local Sequential = torch.class("nn.Sequential", "nn.Container", nn)

---@param self nn.Sequential
local function adoptEnds(self)
  local modules = self.modules
  if modules[1] then
    self.gradInput, self.output = modules[1].gradInput, modules[#modules].output
  else
    self.gradInput, self.output = torch.Tensor(), torch.Tensor()
  end
end

---@param module nn.Module
---@return self
function Sequential:add(module, ...)
  nn.Container.checkAlone(self, ...)
  Sequential.insert(self, module)
  return self
end

---Inserts a module, so that it comes to stand at `index`.
---@param module nn.Module
---@param index? integer at the end by default
function Sequential:insert(module, index)
  self:checkChange(module)
  local last = #self.modules + 1
  if index and (index < 1 or index > last) then
    errors.raise("expected a position from 1 to %d, got %s", last, index)
  end
  insert(self.modules, index or last, module)
  adoptEnds(self)
end

---Removes the module at `index`.
---@param index? integer the last by default
function Sequential:remove(index)
  self:checkChange()
  index = index or #self.modules
  if not self.modules[index] then
    errors.raise("expected a position from 1 to %d, got %s", #self.modules, index)
  end
  remove(self.modules, index)
  adoptEnds(self)
end

---Lets each output go once the next module has used it.
---@param self nn.Sequential
---@param input any
---@return any output
local function forwardSparingly(self, input)
  local _ <close> = liveness.enterForward(self, input)
  local output = liveness.hold(input)
  for _, module in ipairs(self.modules) do
    local used = output
    output = liveness.forward(module, used)
    liveness.done(used)
  end
  self.output = liveness.keep(output)
  return output
end

---@param input any
---@return any output
function Sequential:updateOutput(input)
  repeats.beforeForward(self)
  if self.sharesOutputs then
    return forwardSparingly(self, input)
  end
  local modules = self.modules
  for i = 1, #modules do
    input = modules[i]:updateOutput(input)
  end
  self.output = input
  return input
end

---@param input any
---@param gradOutput any
---@return any gradInput
function Sequential:updateGradInput(input, gradOutput)
  local modules = self.modules
  for i = #modules, 1, -1 do
    gradOutput = modules[i]:updateGradInput(i == 1 and input or modules[i - 1].output, gradOutput)
  end
  self.gradInput = gradOutput
  return gradOutput
end

---@param input any
---@param gradOutput any
---@param scale? number
---@return any gradInput
function Sequential:backward(input, gradOutput, scale)
  local _ <close> = liveness.enter(self, gradOutput)
  self.gradInput = liveness.chain(self.modules, 1, #self.modules, input, gradOutput, scale or 1)
  return self.gradInput
end

Sequential.callsChildrenOnce = Sequential.backward

---A second pass, which reads the gradients that updateGradInput left in the modules.
---@param self nn.Sequential
---@param method string
---@param input any
---@param gradOutput any
---@param factor number
local function accumulate(self, method, input, gradOutput, factor)
  local modules = self.modules
  for i = #modules, 1, -1 do
    local module = modules[i]
    module[method](module, i == 1 and input or modules[i - 1].output, gradOutput, factor)
    gradOutput = module.gradInput
  end
end

---@param input any
---@param gradOutput any
---@param scale? number
function Sequential:accGradParameters(input, gradOutput, scale)
  accumulate(self, "accGradParameters", input, gradOutput, scale or 1)
end

---@param input any
---@param gradOutput any
---@param rate number
function Sequential:accUpdateGradParameters(input, gradOutput, rate)
  accumulate(self, "accUpdateGradParameters", input, gradOutput, rate)
end

---@return string
function Sequential:__tostring__()
  local route, lines = { "[input" }, { "nn.Sequential {", "" }
  for i, module in ipairs(self.modules) do
    route[i + 1] = "(" .. i .. ")"
    lines[i + 2] = "(" .. i .. "): " .. tostring(module):gsub("\n", "\n  ")
  end
  lines[2] = concat(route, " -> ") .. " -> output]"
  return concat(lines, "\n  ") .. "\n}"
end

return Sequential
