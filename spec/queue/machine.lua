-- The tensors of one run of a random program, and the ways in which its steps pick operands.
--
-- Every value is a small whole number, so that each type and order of summation gives the same
-- answer exactly. A step that can enlarge values first calls `tidy`, which shrinks all that
-- earlier steps left large; what they wrote stays in its layout.

local plain = require("spec.cases.plain")

local Machine = {}
Machine.__index = Machine

local ARENAS, PARAMETERS, RECENT = 3, 2048, 5

-- `batch` is the number of images in a tensor; each has 16 pixels and at most 8 channels.
function Machine.new(class, batch)
  local self = setmetatable({ class = class, batch = batch, log = {} }, Machine)
  self.unit, self.cuda = batch * 16, class.__typename:find("Cuda") ~= nil
  local function filled(count)
    return class(count):copy(torch.DoubleTensor(count):random(-4, 4))
  end
  self.arenas, self.outputs, self.recent, self.large = {}, { class(), class() }, {}, {}
  for i = 1, ARENAS do
    self.arenas[i] = filled(24 * self.unit)
  end
  self.parameters, self.gradients = filled(PARAMETERS), filled(PARAMETERS)
  return self
end

-- Starts a turn of the loop. Each draws the same numbers, and so takes the same steps.
function Machine:begin(seed, turn)
  self:tidy()
  self.draw, self.turn, self.recent = plain.generator(seed), turn, {}
end

function Machine:chance(probability)
  return self.draw() < probability
end

function Machine:pick(list)
  return list[self.draw(1, #list)]
end

-- From -2 to 2, and different on each turn.
function Machine:scalar()
  return (self.draw(0, 4) + self.turn) % 5 - 2
end

-- Notes a number or a tensor that the host has read.
function Machine:observe(value, inexact)
  local copy = torch.isTensor(value) and torch.DoubleTensor(value:size()):copy(value)
    or torch.DoubleTensor({ value })
  table.insert(self.log, { step = self.step, value = copy, inexact = inexact })
end

function Machine:tidy()
  for _, t in ipairs(self.large) do
    t:fmod(5)
  end
  self.large = {}
end

-- Offers a result to the next steps. It may be large if `grown`, or if an input could have been.
function Machine:wrote(t, grown)
  t = t.new(t) -- the caller's may be resized
  table.insert(self.recent, 1, t)
  self.recent[RECENT + 1] = nil
  if grown or #self.large > 0 then
    table.insert(self.large, t)
  end
  return t
end

-- Consecutive elements of an arena: often on whole images, sometimes misaligned, or sliding.
function Machine:span(count)
  local arena = self:pick(self.arenas)
  local room = arena:size(1) - count
  local grain = self:pick({ count, count, self.unit, 16, 1 })
  local place = self.draw(0, room // grain) + (self:chance(0.1) and self.turn or 0)
  return arena:narrow(1, place % (room // grain + 1) * grain + 1, count)
end

-- `flat` in this shape, or with the same shape held in another order.
function Machine:shaped(flat, size)
  if #size == 1 or not flat:isContiguous() or self:chance(0.85) then
    return flat:contiguous():view(torch.LongStorage(size))
  end
  local a, b = self.draw(1, #size), self.draw(1, #size)
  local turned = plain.resized(plain.resized(size, a, size[b]), b, size[a])
  return flat:view(torch.LongStorage(turned)):transpose(a, b)
end

-- A tensor of this size, which usually lies over a recent result.
function Machine:tensor(size, reuse)
  local count = plain.count(size)
  for _, t in ipairs(self.recent) do
    if t:nElement() == count and self:chance(reuse or 0.6) then
      return t:isSize(torch.LongStorage(size)) and t or self:shaped(t, size)
    end
  end
  if count <= 4 * self.unit and self:chance(0.1) then -- half of each row
    local wide = plain.resized(size, #size, 2 * size[#size])
    local first = self:pick({ 1, size[#size] + 1 })
    return self:span(2 * count):view(torch.LongStorage(wide)):narrow(#size, first, size[#size])
  end
  return self:shaped(self:span(count), size)
end

-- Somewhere to write: a view, a module's output that is resized, or a temporary.
function Machine:result(size)
  local choice = self.draw(1, 5)
  if choice > 2 then
    return self:tensor(size, 0.15)
  end
  return (choice == 1 and self:pick(self.outputs) or self.class()):resize(torch.LongStorage(size))
end

-- Any tensor: a recent result or a part of one, or else a batch of images.
function Machine:any()
  local t = self.recent[self.draw(1, 3)]
  if not t or self:chance(0.2) then
    return self:tensor({ self.batch, self:pick({ 1, 3, 8 }), 4, 4 }, 0)
  elseif self:chance(0.7) then
    return t
  end
  local dim = self:chance(0.6) and 1 or self.draw(1, t:dim())
  local first = self.draw(1, t:size(dim))
  return t:narrow(dim, first, self.draw(1, t:size(dim) - first + 1))
end

-- A tensor with as many elements as t, usually in the same shape.
function Machine:partner(t)
  return self:tensor(self:chance(0.8) and t:size():totable() or { t:nElement() })
end

-- A layer's weights and bias, and their gradients: packed one after the other, aligned or not.
function Machine:layer(size)
  local first, count = self:pick({ 1, 1, 4, 641, 1283 }), plain.count(size)
  local function cut(flat)
    return flat:narrow(1, first, count):view(torch.LongStorage(size)),
      flat:narrow(1, first + count, size[1])
  end
  local weight, bias = cut(self.parameters)
  return weight, bias, cut(self.gradients)
end

return Machine
