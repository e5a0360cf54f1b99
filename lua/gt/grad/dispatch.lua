-- The tracer: takes each tensor call of a traced function from the bindings (src/bind/trace.h), and
-- runs it as ops. A call that has no rule still runs, but no gradient may pass through it.

local errors = require("gtrun.base.errors")
local native = require("gt.grad.native")
local ops = require("gt.grad.ops")
local record = require("gt.grad.record")
local tape = require("gt.grad.tape")
local torch = require("torch")
local trail = require("gt.grad.trail")
for name in ("elementwise reductions indexing products layers linalg"):gmatch("%a+") do
  require("gt.grad.rules." .. name)
end

local calls, elementwise, takesTensors = ops.calls, ops.elementwise, ops.takesTensors
local hasGradient, isTensor, isTraced = tape.hasGradient, torch.isTensor, tape.isTraced
local pack, select, unpack = table.pack, select, table.unpack

---@param names string
---@return table<string, true>
local function setOf(names)
  local set = {}
  for name in names:gmatch("%S+") do
    set[name] = true
  end
  return set
end

local VIEWS = setOf("view viewAs permute :unfold")
-- What these write does not depend on any tensor's elements, or only as a step does.
local CONSTANT = setOf([[ zeros ones eye range linspace logspace rand randn randperm uniform normal
  bernoulli exponential cauchy geometric logNormal random nn.count_not_finite ]])

---@type gt.grad.Rule
local NO_GRADIENT = { needs = {} }

---@param name string
---@return string message that starts with the user's line
local function lacking(name)
  if tape.running and tape.running.pairsByCount then -- the layer's name comes first
    return errors.locate("this has no second derivative; write it with gt's functions")
  end
  local advice = "give it one with gt.withGradient, or call it on gt.detach() of its operands"
  return errors.locate(("'%s' has no gradient; %s"):format(name:gsub("^.*[.:]", ""), advice))
end

---@param name string
---@return gt.grad.Rule rule that raises if a gradient reaches it
local function refusing(name)
  trail.leave() -- catching up would name another line
  local message = lacking(name)
  return {
    inputs = math.huge,
    needs = {},
    all = function()
      error(message, 0)
    end,
  }
end

---@param ... any
---@return boolean
local function anyHasGradient(...)
  for i = 1, select("#", ...) do
    local value = select(i, ...)
    if hasGradient(value) and value:dim() > 0 then
      return true
    end
  end
  return false
end

---@param ... any tensors, lists of them, and other values
---@return boolean traced whether some tensor is, and has elements
local function anyTraced(...)
  for i = 1, select("#", ...) do
    local value = select(i, ...)
    if value and isTraced(value) and value:dim() > 0 then
      return true
    elseif value and type(value) == "table" and anyTraced(unpack(value)) then
      return true
    end
  end
  return false
end

---@class gt.grad.Form what the tracer needs of a binding's signature
---@field results integer how many arguments are results, which come first
---@field updates boolean the first may be read as well
---@field numbers integer[] the places of the arguments that are numbers
---@field integers integer[] likewise

---@type table<string, gt.grad.Form>
local forms = setmetatable({}, {
  __index = function(known, signature)
    local form, place =
      { results = 0, updates = signature:find("^W"), numbers = {}, integers = {} }, 0
    for letter in signature:gmatch("(%a)%S*") do
      place = place + 1
      form.results = form.results + (letter:find("[RrBIPW]") and 1 or 0)
      table.insert(
        letter == "n" and form.numbers or letter:find("[id]") and form.integers or {},
        place
      )
    end
    known[signature] = form
    return form
  end,
})

---Runs a call as it is, and tells the tape what it read and wrote.
---@param binding function
---@param name string
---@param form gt.grad.Form
---@param ... any
---@return any ...
local function runOpaque(binding, name, form, ...)
  local args, inputs = pack(...), pack(...)
  for i = 1, args.n do
    for _, tensor in ipairs(type(args[i]) == "table" and args[i] or { args[i] }) do
      tape.read(tensor)
    end
    if i <= form.results and args[i] then
      record.mayGrow(record.beforeWrite(args[i]))
      inputs[i] = i == 1 and form.updates and args[i] or nil
    end
  end
  local loses = not CONSTANT[name] and anyHasGradient(unpack(inputs, 1, args.n))
  local results = pack(binding(...))
  for i = 1, results.n do
    local result = results[i]
    if isTensor(result) then
      local rule = loses and ops.isFloating(result) and refusing(name) or NO_GRADIENT
      results[i] = record.afterWrite(rule, result, inputs, result ~= args[i])
    elseif loses and type(result) == "number" then
      error(lacking(name), 0)
    end
  end
  return unpack(results, 1, results.n)
end

---Replaces tensors of one element that stand where a call can only take numbers. This waits for them.
---@param name string
---@param places integer[]
---@param ... any
---@return any ...
local function withNumbers(name, places, ...)
  local args
  for i = 1, #places do
    local value = select(places[i], ...)
    if isTensor(value) then
      if hasGradient(value) then
        local message = "'%s' has no gradient for a number that it takes; pass gt.detach() of it"
        errors.raise(message, (name:gsub("^.*[.:]", "")))
      end
      tape.read(value)
      args = args or pack(...)
      args[places[i]] = native.reshaped(value, 1):select(1, 1)
    end
  end
  if args then
    return unpack(args, 1, args.n)
  end
  return ...
end

-- ---- Bindings that have no signature, and views that may give an element ----

---@type table<string, function>
local special = {}

---An element that has a gradient stays a tensor, since a number would lose it. For any other this
---gives nothing, and the binding reads it.
function special.element(_, view)
  if hasGradient(view) then
    return ops.asNumber(ops.copy(view))
  end
  tape.read(view)
end

special[":select"] = function(binding, x, dim, index)
  if x:dim() == 1 and index >= 1 and index <= x:size(1) then
    return special.element(nil, x:narrow(1, index, 1)) or binding(x, dim, index)
  end
  return binding(x, dim, index)
end

function special.squeeze(binding, out, x, dim)
  if not dim and x:nElement() == 1 then
    local view = binding(out, native.reshaped(x, 1), 1)
    return special.element(nil, view) or view:select(1, 1)
  end
  return binding(out, x, dim)
end

---As when shapes broadcast, the tensor may lack leading dimensions.
function special.expand(binding, out, x, ...)
  local sizes = ...
  local dims = isTensor(sizes) and sizes:dim()
    or torch.isStorage(sizes) and #sizes
    or select("#", ...)
  x = isTensor(sizes) and native.is_number(x) and ops.convert(x, sizes) or x
  while x:dim() > 0 and x:dim() < dims do
    x = ops.unsqueeze(x, 1)
  end
  return binding(out, x, ...)
end
special.expandAs = special.expand

function special.assign(_, view, value)
  calls[isTensor(value) and ":copy" or "fill"](view, value)
end

function special.clone(binding, x)
  if anyTraced(x) then
    return ops.unary(record.COPY, nil, x)
  end
  tape.read(x)
  return binding(x)
end

function special.resize(binding, x, ...)
  local count, version = isTensor(x) and x:nElement(), isTraced(x) and tape.read(x)
  binding(x, ...)
  if version and x:nElement() > count then
    record.mayGrow(record.beforeWrite(x))
  end
  return x
end
special.resizeAs = special.resize

---@param name string
---@param ... any which code that the tape cannot follow is about to get
local function beforeForeign(name, ...)
  trail.leave()
  if anyHasGradient(...) then
    error(lacking(name), 0)
  end
  for _, value in pairs({ ... }) do
    if isTensor(value) and not tape.isArgument(value) then
      record.beforeWrite(value)
    end
    tape.read(value)
  end
end

function special.expose(_, view, name)
  beforeForeign(name:find("^gtrun_") and "a function in C" or name, view)
end

function special.foreign(binding, name, ...)
  beforeForeign(name, ...)
  local written = pack(binding(...))
  for i = 1, written.n do
    record.mayGrow(record.beforeWrite(written[i]))
  end
  return unpack(written, 1, written.n)
end

function special.storage(binding, x)
  trail.leave()
  if hasGradient(x) or tape.isLabel(native.key(x)) and not tape.isArgument(x) then
    local message = "storage: a traced tensor's storage is not available; use views of the tensor"
    error(tape.running.pairsByCount and lacking("storage") or errors.locate(message), 0)
  end
  return binding(x)
end

---@return boolean printing whether the running call was made to show a tensor
local function isPrinting()
  local show = require("torch.format").tensor
  for level = 3, 6 do
    if (debug.getinfo(level, "f") or {}).func == show then
      return true
    end
  end
  return false
end

function special.totable(binding, x)
  trail.leave()
  if hasGradient(x) and not isPrinting() then
    error(lacking("totable"), 0)
  end
  tape.read(x)
  return binding(x)
end

for _, name in ipairs({ "apply", "map", "map2" }) do
  special[name] = function(binding, ...)
    local args = pack(...)
    beforeForeign(name, ...)
    record.beforeWrite(...)
    for i = 1, args.n do
      args[i] = isTensor(args[i]) and tape.lend(args[i]) or args[i]
    end
    tape.run(nil, binding, unpack(args, 1, args.n))
    return (...)
  end
end

---@param binding function
---@param name string
---@param form gt.grad.Form
---@param ... any
---@return any ...
local function route(binding, name, form, ...)
  local call = calls[name]
  if VIEWS[name] then
    return binding(...)
  elseif special[name] then
    return special[name](binding, ...)
  elseif call and not elementwise[name] and anyTraced(...) then
    if takesTensors[name] then
      return call(...)
    end
    return call(withNumbers(name, form.numbers, ...))
  end
  return runOpaque(binding, name, form, withNumbers(name, form.numbers, ...))
end

---@param binding function the one that was called, which now runs as it would outside
---@param name string
---@param signature? string if it has one; then there is an argument for each of its letters
---@param ... any
---@return any ...
native.set_tracer(function(binding, name, signature, ...)
  if not signature then
    return special[name](binding, ...)
  end
  local form = forms[signature]
  if elementwise[name] and form.results > 0 then
    return calls[name](...)
  end
  return route(binding, name, form, withNumbers(name, form.integers, ...))
end)
