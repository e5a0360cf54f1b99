-- Checks the options of gt.data.loader, and fills in their defaults.

local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local torch = require("torch")

local pairs, tostring, type = pairs, tostring, type

---@class gt.data.Options
---@field tensors? torch.Tensor[] on the CPU, with one sample in each row
---@field size? integer how many samples `sample` or `batch` has
---@field sample? fun(index: integer): ... tensors and numbers
---@field batch? fun(indices: torch.Tensor): ... tensors
---@field init? fun(worker: integer) runs first in each worker
---@field batchSize integer over all ranks
---@field shuffle? boolean true by default
---@field seed? integer 1 by default
---@field dropLast? boolean leave out a last batch that is not full
---@field workers? integer 1 by default; 0 works in the calling thread
---@field types? table<integer, string> the class of each result
---@field pad? table<integer, number> by result of `sample`, the value that fills it up to the batch's
---longest along its first dimension
---@field padSide? "left"|"right" where that goes; "right" by default
---@field padMultiple? integer rounds the padded length up; 1 by default
---@field mask? boolean adds a last result: bytes that are 1 where the first padded one is real
---@field crop? integer|integer[] the crop's size: one number for a square, or the height and the width
---@field padding? integer zeros around an image before it is cropped
---@field flip? boolean mirror half of the images
---@field mean? number|number[] one, or one for each channel
---@field std? number|number[] likewise; images become `(image - mean) / std`
---@field rank? integer whose part of each batch to load; 1 by default
---@field ranks? integer how many parts there are; 1 by default

local PLACE = "gt.data.loader"

---@param message string
---@param ... any
local function refuse(message, ...)
  errors.raise(PLACE .. ": " .. message, ...)
end

---@param kind gt.fields.Kind
---@return gt.fields.Kind kind takes one number, a list or a vector, and gives a list
local function numbers(kind)
  local list = fields.list(kind)
  return {
    expected = kind.expected .. ", or a list of such",
    accept = function(value)
      value = torch.isTensor(value) and value:totable() or value
      return list.accept(type(value) == "table" and value[1] and value or { value })
    end,
  }
end

local COUNT = fields.whole(1)

local SIDES = {
  expected = "a side, or a height and a width, in whole numbers from 1",
  accept = function(value)
    return fields.list(COUNT, 2).accept(type(value) == "table" and value or { value, value })
  end,
}

---@type table<string, gt.fields.Rule>
local RULES = {
  tensors = { fields.table, optional = true },
  size = { COUNT, optional = true },
  sample = { fields.callback, optional = true },
  batch = { fields.callback, optional = true },
  init = { fields.callback, optional = true },
  batchSize = { COUNT },
  shuffle = { fields.flag, true },
  seed = { fields.whole(), 1 },
  dropLast = { fields.flag, false },
  workers = { fields.whole(0), 1 },
  types = { fields.table, {} },
  pad = { fields.table, {} },
  padSide = { fields.oneOf("left", "right"), "right" },
  padMultiple = { COUNT, 1 },
  mask = { fields.flag, false },
  crop = { SIDES, optional = true },
  padding = { fields.whole(0), 0 },
  flip = { fields.flag, false },
  mean = { numbers(fields.finite), optional = true },
  std = { numbers(fields.positive), optional = true },
  rank = { COUNT, 1 },
  ranks = { COUNT, 1 },
}

---@param list table
local function checkTensors(list)
  if next(list) == nil then
    refuse("expected a list of tensors as 'tensors', got an empty table")
  end
  for i, tensor in pairs(list) do
    if math.type(i) ~= "integer" or i < 1 or i > #list then
      refuse("expected a list as 'tensors', got one with the key '%s'", tostring(i))
    elseif not torch.isTensor(tensor) or tensor:dim() == 0 or torch.type(tensor):find("Cuda") then
      refuse("expected CPU tensors with samples in them, got %s", errors.describe(tensor))
    elseif tensor:size(1) ~= list[1]:size(1) then
      refuse("tensor 1 has %d samples, but tensor %d has %d", list[1]:size(1), i, tensor:size(1))
    end
  end
end

---@param list table
local function checkTypes(list)
  for key, class in pairs(list) do
    local found = type(class) == "string" and torch.getmetatable(class)
    if math.type(key) ~= "integer" or not (found and found.isContiguous) then
      refuse("expected a list of tensor class names as 'types', got %s", tostring(class))
    end
  end
end

---@param given gt.data.Options
---@param pad table
local function checkPadding(given, pad)
  for key, value in pairs(pad) do
    if math.type(key) ~= "integer" or key < 1 or type(value) ~= "number" then
      refuse("expected a number for each padded result as 'pad', got %s", fields.show(value))
    end
  end
  if next(pad) and not given.sample then
    refuse("'pad' needs 'sample'")
  elseif not next(pad) and (given.mask or given.padSide or given.padMultiple) then
    refuse("'mask', 'padSide' and 'padMultiple' need 'pad'")
  end
end

local INTEGERS = { Byte = true, Char = true, Short = true, Int = true, Long = true }

---@param given gt.data.Options
---@return table options
return function(given)
  local options = fields.options(PLACE, given, RULES)
  checkTypes(options.types)
  checkPadding(given, options.pad)
  if options.tensors then
    checkTensors(options.tensors)
  end
  local sources = (given.tensors and 1 or 0) + (given.sample and 1 or 0) + (given.batch and 1 or 0)
  if sources ~= 1 or (given.tensors == nil) == (given.size == nil) then
    refuse("expected either 'tensors', or 'size' with one of 'sample' and 'batch'")
  end
  options.size = options.size or options.tensors[1]:size(1)
  if options.rank > options.ranks or (given.rank == nil) ~= (given.ranks == nil) then
    refuse("expected 'rank' together with 'ranks', and no larger")
  elseif options.dropLast and options.size < options.batchSize then
    refuse("dropLast leaves no batch of %d from %d samples", options.batchSize, options.size)
  end
  local kind = (options.types[1] or ""):gsub("Cuda", ""):match("^torch%.(%a+)Tensor$")
  if (options.mean or options.std) and INTEGERS[kind] then
    refuse("expected a floating type for normalised images, got %s", options.types[1])
  end
  return options
end
