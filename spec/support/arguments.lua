-- Seeded arguments for any function: mostly of the kind that it wants, often extreme or wrong.

local core = require("gtrun.core")
local plain = require("spec.cases.plain")
local support = require("spec.support")

local arguments = {}

local KINDS = { "Byte", "Char", "Short", "Int", "Long", "Half", "BFloat16", "Float", "Double" }

-- The large ones are more than any memory holds, as a size that fits may rightly take long. Cut to
-- 32 bits they are 0, 1, 2 and the most negative number.
-- stylua: ignore
local EXTREMES = {
  0, -1, -2, 0.5, 2.5, -0.0, 13, 17, 1e-300, 1e300, math.huge, -math.huge, 0 / 0, "2",
  1 << 48, (1 << 48) + 1, (1 << 48) + 2, (1 << 48) + (1 << 31), 1 << 59, -(1 << 59), 1 << 62,
  math.maxinteger, math.mininteger, 2.0 ^ 63,
}

local STRINGS = { "", "x", "U", "L", "V", "F", "N", "\0", "torch.IntTensor" }

local function pick(draw, list)
  return list[draw(1, #list)]
end

local function number(draw)
  return draw() < 0.7 and draw(0, 3) or pick(draw, EXTREMES)
end

local function className(draw, family)
  local kind = draw() < 0.75 and family.kind or pick(draw, { "Long", "Byte", pick(draw, KINDS) })
  local cuda = family.cuda ~= (draw() < 0.05 and not support.onGpu)
  return cuda and "Cuda" .. (kind == "Float" and "" or kind) or kind
end

-- stylua: ignore
local ODDITIES = {
  function(t) return t.new() end,
  function(t) return t:resize(0) end,
  function(t) return t:transpose(1, t:dim()) end,
  function(t) return t:narrow(t:dim(), 1, 1) end,
  function(t) return t:narrow(1, 1, 1):expandAs(t) end,
  function(t) return t:view(-1):unfold(1, math.min(2, t:nElement()), 1) end,
  function(t) return t:view(-1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1) end,
  function(t) return t:storage():resize(t:nElement() - 1) and t end,
  function(t) return t:storage():resize(0) and t end,
  function(t) return t.new(t:storage().new(t:storage()), 1, t:size()) end,
  function(t) return t.new(t:storage(), 1, 1, 1 << 57, t:nElement(), 1) end,
  function(t, draw) return t:fill(pick(draw, EXTREMES)) end,
  function(t, draw) t:storage()[t:nElement()] = pick(draw, EXTREMES) return t end,
}

local function tensor(draw, family)
  local size = {}
  for d = 1, draw() < 0.5 and family.rank or draw(1, 4) do
    size[d] = draw() < 0.85 and family.side or draw(1, 4)
  end
  local values = plain.new(size, function()
    return draw(1, family.side)
  end)
  core.cuda.set_device(family.cuda and draw() < 0.03 and support.deviceCount or 1)
  local t = torch[className(draw, family) .. "Tensor"](values):view(torch.LongStorage(size))
  core.cuda.set_device(1)
  return draw() < 0.3 and pick(draw, ODDITIES)(t, draw) or t
end

local function list(draw, family, item)
  local items = {}
  for i = 1, draw() < 0.05 and 14 or draw(0, 4) do
    items[i] = i <= 4 and item(draw, family) or 1
  end
  return items
end

local function sizes(draw, family)
  return torch.LongStorage(list(draw, family, number))
end

local function storage(draw, family)
  return torch[className(draw, family) .. "Storage"](list(draw, family, number))
end

local function ranges(draw, family)
  return draw() < 0.5 and number(draw) or list(draw, family, number)
end

local function someTable(draw, family)
  local items = list(draw, family, pick(draw, { number, tensor, tensor, ranges }))
  items[1] = draw() < 0.05 and items or items[1]
  return items
end

-- A callback that returns anything, and may first pull the memory from under its caller.
local function callback(draw, _, earlier)
  local victim, result = draw() < 0.3 and earlier[1], pick(draw, { 1, "x", {}, false, 0 / 0 })
  return function()
    if torch.isTensor(victim) and victim:storage() then
      victim:storage():resize(0)
      victim:set()
    end
    return result or nil
  end
end

-- By the words of an "invalid arguments" message. Any other word stands for a tensor.
-- stylua: ignore
local MAKERS = {
  number = number, integer = number,
  dimension = number, sizes = sizes, storage = storage, table = someTable, callback = callback,
  boolean = function(draw) return draw() < 0.5 end,
  string = function(draw) return pick(draw, STRINGS) end,
  generator = function() return torch.Generator() end,
  nothing = function() end,
  userdata = function() return io.stdout end,
}

-- stylua: ignore
arguments.WORDS = {
  "tensor", "tensor", "tensor", "number", "number", "number", "number", "sizes", "storage", "table",
  "callback", "boolean", "string", "generator", "nothing", "userdata",
}

-- The class, rank and side that most tensors of one call share.
function arguments.family(draw)
  return {
    kind = pick(draw, { "Float", "Double", pick(draw, KINDS) }),
    cuda = draw() < 0.4 and not support.onGpu,
    rank = draw(1, 4),
    side = draw(1, 3),
  }
end

-- A recipe is a family and a list of { word, seed }. Gives fresh values; some are used twice.
-- An item with no seed takes its value from recipe.valid(), which makes a call that works.
function arguments.make(recipe)
  local values = recipe.valid and recipe.valid() or {}
  values.n = #recipe
  for i, item in ipairs(recipe) do
    if item[2] then
      local draw, make = plain.generator(item[2]), MAKERS[item[1]] or tensor
      local again = values[draw(1, 12)]
      values[i] = make == tensor and torch.isTensor(again) and again
        or make(draw, recipe.family, values)
    end
  end
  return values
end

local WINDOW, NET = " 2 2 1 1 1 1 1 1 ", " 0 2 2 1 1 2 2 true 0"

-- Calls that chance would seldom find. AxB is a tensor of ones: of bytes after B, of longs after L.
local VALID = {
  addbmm = "2x2 2x2 2x2x3 2x3x2",
  addmv = "2x 2x 2x3 3x",
  addr = "2x3 2x3 2x 3x",
  batch_norm = "1x 1x 2x2x2 2x 2x 2x 2x true 1 1",
  batch_norm_grad = "1x 7x2 2x2x2 2x2x2 2x 2x 2x true 1",
  class_loss = "1x 2x3 L2x 3x true true 0",
  class_loss_grad = "1x 1x 2x3 L2x 3x true true 0 1",
  conv = "1x 2x2x2x2 2x2x2x2 2x" .. WINDOW .. "1",
  conv_grad_input = "1x 2x2x2x2 2x2x3x3 2x2x2x2" .. WINDOW .. "1",
  conv_grad_weight = "2x2x2x2 2x2x2x2 2x2x3x3 2x 1" .. WINDOW .. "1",
  gather = "1x 2x2 1 L2x2",
  narrow = "3x3 1 2 2",
  pool = "1x B1x 2x2x2x2" .. WINDOW .. "0 true",
  pool_grad = "1x 2x2x2x2 2x2x3x3 B2x2x3x3" .. WINDOW .. "0 true",
  rnn = "1x 1x 1x 1x 1x 2x2x2 12x nil nil" .. NET,
  rnn_grad_input = "1x 1x 1x 1x 192x 0x 2x2x2 12x nil nil" .. NET,
  rnn_grad_weight = "12x 64x 192x 2x2x2 1" .. NET,
  scatter = "2x2 1 L2x2 2x2",
  sub = "3x3 1 2 2 3",
  update = "2x 2x nil 2x 2x 2x 2x 1 1 1 1 1 1 1 1 1 1",
}

-- The recipe of a valid call, if there is one for this name.
function arguments.valid(name, cuda)
  if not VALID[name] then
    return nil
  end
  local recipe, words = { family = { kind = "Float", cuda = cuda, rank = 4, side = 2 } }, {}
  for word in VALID[name]:gmatch("%S+") do
    words[#words + 1] = word
    recipe[#words] = { tonumber(word) and "number" or word == "true" and "boolean" or "tensor" }
  end
  function recipe.valid()
    local values = {}
    for i, word in ipairs(words) do
      if word:find("x") then
        local kind = ({ B = "Byte", L = "Long" })[word:sub(1, 1)] or cuda and "" or "Float"
        local size = torch.LongStorage(word:gsub("^%u", ""):gsub("x$", ""):split("x"))
        values[i] = torch[(cuda and "Cuda" or "") .. kind .. "Tensor"]():resize(size):fill(1)
      else
        values[i] = tonumber(word) or word == "true" or nil
      end
    end
    return values
  end
  return recipe
end

return arguments
