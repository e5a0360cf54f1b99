-- Checks the options of gt.data.loader, and fills in their defaults.

local errors = require("gt.errors")
local torch = require("torch")

local pairs, tostring, type = pairs, tostring, type
local huge, tointeger = math.huge, math.tointeger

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
---@field crop? integer|integer[] a side, or the height and the width
---@field padding? integer zeros around an image before it is cropped
---@field flip? boolean mirror half of the images
---@field mean? number|number[] one, or one for each channel
---@field std? number|number[]
---@field rank? integer
---@field ranks? integer

---@param message string
---@param ... any
local function refuse(message, ...)
  errors.raise("gt.data.loader: " .. message, ...)
end

---@param name string
---@param what string
---@param value any
local function expected(name, what, value)
  local got = type(value) == "number" and tostring(value) or errors.describe(value)
  refuse("expected %s as '%s', got %s", what, name, got)
end

---@param low integer
---@return fun(name: string, value: any): integer
local function whole(low)
  return function(name, value)
    local number = type(value) == "number" and tointeger(value)
    if not number or number < low then
      expected(
        name,
        low > math.mininteger and "a whole number from " .. low or "a whole number",
        value
      )
    end
    return number --[[@as integer]]
  end
end

---@param kind string
---@return fun(name: string, value: any): any
local function ofType(kind)
  return function(name, value)
    if type(value) ~= kind then
      expected(name, "a " .. kind, value)
    end
    return value
  end
end

---@param name string
---@param value any
---@return number[]
local function numbers(name, value)
  local list = torch.isTensor(value) and value:totable() or value
  list = type(list) == "table" and list or { list }
  for i = 1, math.max(#list, 1) do
    local each = list[i]
    if type(each) ~= "number" or not (each > (name == "std" and 0 or -huge) and each < huge) then
      expected(name, name == "std" and "numbers above 0" or "finite numbers", each)
    end
  end
  return list
end

---@param name string
---@param value any
---@return integer[]
local function sides(name, value)
  local pair = type(value) == "table" and value or { value, value }
  if #pair ~= 2 then
    expected(name, "a side, or a height and a width", value)
  end
  return { whole(1)(name, pair[1]), whole(1)(name, pair[2]) }
end

---@param name string
---@param list any
---@return torch.Tensor[]
local function tensors(name, list)
  if type(list) ~= "table" or #list == 0 then
    expected(name, "a list of tensors", list)
  end
  for i, tensor in pairs(list) do
    if math.type(i) ~= "integer" or i > #list then
      refuse("expected a list as 'tensors', got one with the key '%s'", tostring(i))
    elseif not torch.isTensor(tensor) or tensor:dim() == 0 or torch.type(tensor):find("Cuda") then
      expected(name, "CPU tensors with samples in them", tensor)
    elseif tensor:size(1) ~= list[1]:size(1) then
      refuse("tensor 1 has %d samples, but tensor %d has %d", list[1]:size(1), i, tensor:size(1))
    end
  end
  return list
end

---@param name string
---@param list any
---@return table<integer, string>
local function types(name, list)
  for key, class in pairs(ofType("table")(name, list)) do
    local found = type(class) == "string" and torch.getmetatable(class)
    if math.type(key) ~= "integer" or not (found and found.isContiguous) then
      refuse("expected a list of tensor class names as 'types', got %s", tostring(class))
    end
  end
  return list
end

local INTEGERS = { Byte = true, Char = true, Short = true, Int = true, Long = true }

local CHECKS = {
  tensors = tensors,
  size = whole(1),
  sample = ofType("function"),
  batch = ofType("function"),
  init = ofType("function"),
  batchSize = whole(1),
  shuffle = ofType("boolean"),
  seed = whole(math.mininteger),
  dropLast = ofType("boolean"),
  workers = whole(0),
  types = types,
  crop = sides,
  padding = whole(0),
  flip = ofType("boolean"),
  mean = numbers,
  std = numbers,
  rank = whole(1),
  ranks = whole(1),
}

---@param given gt.data.Options
---@return table options
return function(given)
  if type(given) ~= "table" then
    refuse("expected a table of options, got %s", errors.describe(given))
  end
  local options =
    { shuffle = true, seed = 1, workers = 1, types = {}, padding = 0, rank = 1, ranks = 1 }
  for name, value in pairs(given) do
    if not CHECKS[name] then
      refuse("there is no option '%s'", tostring(name))
    end
    options[name] = CHECKS[name](name, value)
  end
  local sources = (given.tensors and 1 or 0) + (given.sample and 1 or 0) + (given.batch and 1 or 0)
  if sources ~= 1 or (given.tensors == nil) == (given.size == nil) then
    refuse("expected either 'tensors', or 'size' with one of 'sample' and 'batch'")
  end
  options.size = options.size or options.tensors[1]:size(1)
  CHECKS.batchSize("batchSize", options.batchSize)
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
