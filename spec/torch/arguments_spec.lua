-- Calls every function with wrong and extreme arguments. Each call must return or raise a Lua
-- error, and leave its tensors usable; a crash ends the process and fails the file.
-- Cuda tensors take part on host-backed devices only: a GPU would compile a kernel for most calls.
-- GT_SPEC_SEEDS=N makes N calls of each, and GT_SPEC_TRACE=1 prints each before it is made.

local arguments = require("spec.support.arguments")
local core = require("gtrun.core")
local errors = require("gtrun.base.errors")
local lfs = require("lfs")
local paths = require("paths")
local plain = require("spec.cases.plain")
local scratch = require("spec.lua.scratch")
local support = require("spec.support")

local CALLS, TRACE = tonumber(os.getenv("GT_SPEC_SEEDS")) or 60, os.getenv("GT_SPEC_TRACE")

-- These change the process or its classes, or read and write files.
local LEFT_OUT = [[ class include load newmetatable save setdefaulttensortype setenv setmetatable
  setnumthreads ]]

-- The argument lists that a function names when it refuses a call.
local function formsOf(f)
  local _, message = pcall(f, coroutine.running())
  local forms = {}
  for form in
    (tostring(message):match("invalid arguments: expected (.*), got") or ""):gmatch("%b()")
  do
    forms[#forms + 1] = form
  end
  return forms
end

local function invent(draw, forms, receiver)
  local recipe = { family = arguments.family(draw) }
  local function add(word)
    recipe[#recipe + 1] = { word, draw(1, 1 << 40) }
  end
  if #forms > 0 and draw() < 0.9 then
    for optional, word in forms[draw(1, #forms)]:gmatch("(%[?)(%l+)") do
      if optional == "" or draw() < 0.5 then
        add(word)
      end
    end
    return recipe
  end
  for i = 1, draw(0, 5) do
    add(i == 1 and draw() < 0.9 and receiver or arguments.WORDS[draw(1, #arguments.WORDS)])
  end
  return recipe
end

-- Changes one argument of a call that has worked, which gets past the first checks.
local function mutate(draw, recipe)
  local changed, at =
    { family = recipe.family, valid = recipe.valid, table.unpack(recipe) }, draw(1, #recipe + 1)
  local word = recipe[at] and draw() < 0.85 and recipe[at][1]
  changed[at] = { word or arguments.WORDS[draw(1, #arguments.WORDS)], draw(1, 1 << 40) }
  return changed
end

local function show(name, values)
  local words = {}
  for i = 1, values.n do
    local value = values[i]
    words[i] = (type(value) == "number" or type(value) == "string") and ("%q"):format(value)
      or errors.describe(value)
  end
  return ("%s(%s)"):format(name, table.concat(words, ", "))
end

local function checkUsable(values)
  for i = 1, values.n do
    local t = values[i]
    if torch.isTensor(t) and t:nElement() < 1e6 then
      local ok, message = pcall(t.clone, t)
      assert.is_true(ok or message:find("past the end of its storage") ~= nil, message)
    end
  end
end

local function exercise(name, f, receiver)
  local seed = 0
  for byte in name:gmatch(".") do
    seed = seed * 31 + byte:byte()
  end
  local draw, forms, worked = plain.generator(seed), formsOf(f), {}
  for _, cuda in ipairs({ false, not support.onGpu }) do
    worked[#worked + 1] = arguments.valid(name:match("[%w_]+$"), cuda)
  end
  for _ = 1, CALLS do
    local recipe = #worked > 0 and draw() < 0.5 and mutate(draw, worked[draw(1, #worked)])
      or invent(draw, forms, receiver)
    local values = arguments.make(recipe)
    if TRACE then
      io.stderr:write(show(name, values), "\n")
    end
    local ok, message = pcall(f, table.unpack(values, 1, values.n))
    local waited = pcall(core.cuda.wait_all)
    worked[#worked + 1] = ok and waited and recipe or nil
    if TRACE then
      io.stderr:write("  -> ", name, " ", ok and "returned" or message, "\n")
    end
    if not ok and type(message) ~= "string" then
      error(show(name, values) .. " raised no message")
    end
    checkUsable(values)
  end
end

describe("wrong and extreme arguments", function()
  -- A string may be taken as the name of a file to make.
  local home, folder = lfs.currentdir(), nil
  setup(function()
    folder = scratch.directory()
    assert(lfs.chdir(folder))
  end)
  teardown(function()
    assert(lfs.chdir(home))
    paths.rmall(folder, "yes")
  end)

  for _, group in ipairs({
    { "torch.", torch, "tensor" },
    { "Tensor:", core.classes["torch.FloatTensor"], "tensor" },
    { "Storage:", core.classes["torch.FloatStorage"], "storage" },
    { "LongTensor.", { new = torch.LongTensor.new }, "storage" },
    { "CudaTensor.", { new = torch.CudaTensor.new }, "number" },
    { "core.nn.", core.nn, "tensor" },
  }) do
    local names = {}
    for name, value in pairs(group[2]) do
      local wanted = type(value) == "function" and not LEFT_OUT:find("%s" .. name .. "%s")
      names[#names + 1] = wanted and name or nil
    end
    table.sort(names)
    for _, name in ipairs(names) do
      it("do no harm to " .. group[1] .. name, function()
        exercise(group[1] .. name, group[2][name], group[3])
      end)
    end
  end
end)
