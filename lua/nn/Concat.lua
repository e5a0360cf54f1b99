-- Gives one input to each of its modules, and joins their outputs along a dimension.

local branches = require("nn.internal.branches")
local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local repeats = require("nn.internal.repeats")
local scratch = require("nn.internal.scratch")
local utils = require("nn.utils")

local ipairs = ipairs

---The outputs must agree in every other dimension. `nn.Concat(2)` joins the channels of batches of
---images, as an Inception block does.
---@class nn.Concat : nn.Container
---@field dimension integer
local Concat, parent = torch.class("nn.Concat", "nn.Container", nn)

---@param dimension integer counts the batch's too; a negative one counts from the last
function Concat:__init(dimension)
  parent.__init(self)
  self.dimension = check.number("the dimension", dimension)
end

---@param input any
---@return torch.Tensor output
function Concat:updateOutput(input)
  repeats.beforeForward(self)
  local parts = {}
  for i, module in ipairs(self.modules) do
    parts[i] = module:updateOutput(input)
  end
  check.list("the modules' outputs", parts)
  self:join(parts, check.dimension(parts[1], self.dimension))
  return self.output
end

---Sets the output to the modules' outputs, joined.
---@param parts torch.Tensor[]
---@param dim integer
---@nodoc
function Concat:join(parts, dim)
  scratch.join(self.output, parts, dim)
end

---@param whole torch.Tensor
---@param part torch.Tensor
---@param dim integer
---@param first integer
---@return torch.Tensor view of the place of that part in the whole
---@nodoc
function Concat:window(whole, part, dim, first)
  return whole:narrow(dim, first, part:size(dim))
end

---On a GPU, images stay channels-last only if each module gets its channels as a tensor of their
---own. Layers may work on that in place, so a later pass for the parameters must leave it alone.
---@param self nn.Concat
---@param input any
---@param gradOutput torch.Tensor
---@param collecting boolean
---@return nn.Share
---@return integer count
local function split(self, input, gradOutput, collecting)
  check.sameSize("gradOutput", gradOutput, self.output)
  local dim, first = check.dimension(gradOutput, self.dimension), 1
  local apart = collecting and dim == 2 and gradOutput:dim() == 4 and gradOutput:type():find("Cuda")
  return function(i)
    local window = self:window(gradOutput, self.modules[i].output, dim, first)
    first = first + window:size(dim)
    if apart and not (i == 1 and torch.type(self.modules[1]) == "nn.Identity") then -- copied anyway
      window = scratch.like(self, "share" .. i, window):resizeAs(window):copy(window)
    end
    return input, window
  end,
    #self.modules
end

---@param self nn.Concat
---@param input any
---@param i integer
---@param part any
local function collect(self, input, i, part)
  if i == 1 and part then
    local usable = torch.type(self.gradInput) == torch.type(part) -- that of ids has their class
    self.gradInput = utils.recursiveCopy(usable and self.gradInput or nil, part)
  elseif i == 1 then
    self.gradInput = utils.recursiveFill(utils.recursiveResizeAs(self.gradInput, input), 0)
  elseif part then
    utils.recursiveAdd(self.gradInput, part)
  end
end

branches.install(Concat, split, collect)
Concat.__tostring__ = branches.describe

return Concat
